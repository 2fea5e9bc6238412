; A product that does not wrap can be divided back.
; expect: proved
; decided by: Z3 over integers
define i64 @src(i64 %x, i64 %y) {
  %product = mul nuw i64 %x, %y
  %r = udiv i64 %product, %y
  ret i64 %r
}

define i64 @tgt(i64 %x, i64 %y) {
  ret i64 %x
}
