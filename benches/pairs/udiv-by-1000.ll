; Division by 1000 as a product with 2^38 / 1000, rounded up.
; expect: proved
; decided by: Z3 over integers
define i32 @src(i32 %x) {
  %q = udiv i32 %x, 1000
  ret i32 %q
}

define i32 @tgt(i32 %x) {
  %wide = zext i32 %x to i64
  %product = mul i64 %wide, 274877907
  %high = lshr i64 %product, 38
  %q = trunc i64 %high to i32
  ret i32 %q
}
