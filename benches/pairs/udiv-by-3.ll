; Division by 3 as a product with 2^33 / 3, rounded up.
; expect: proved
; decided by: Z3 over integers
define i32 @src(i32 %x) {
  %q = udiv i32 %x, 3
  ret i32 %q
}

define i32 @tgt(i32 %x) {
  %wide = zext i32 %x to i64
  %product = mul i64 %wide, 2863311531
  %high = lshr i64 %product, 33
  %q = trunc i64 %high to i32
  ret i32 %q
}
