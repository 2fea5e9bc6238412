; Division by 10 as a product with 2^35 / 10, rounded up.
; expect: proved
; decided by: Z3 over integers
define i32 @src(i32 %x) {
  %q = udiv i32 %x, 10
  ret i32 %q
}

define i32 @tgt(i32 %x) {
  %wide = zext i32 %x to i64
  %product = mul i64 %wide, 3435973837
  %high = lshr i64 %product, 35
  %q = trunc i64 %high to i32
  ret i32 %q
}
