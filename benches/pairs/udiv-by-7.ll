; Division by 7 as a product with 2^35 / 7, rounded up.
; expect: proved
; decided by: Z3 over integers
define i32 @src(i32 noundef %x) {
  %q = udiv i32 %x, 7
  ret i32 %q
}

define i32 @tgt(i32 noundef %x) {
  %wide = zext i32 %x to i64
  %product = mul i64 %wide, 613566757
  %high = lshr i64 %product, 32
  %guess = trunc i64 %high to i32
  %rest = sub i32 %x, %guess
  %half = lshr i32 %rest, 1
  %sum = add i32 %half, %guess
  %q = lshr i32 %sum, 2
  ret i32 %q
}
