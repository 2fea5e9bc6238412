; Division by 3 as a product with 2^32 / 3, plus one for a negative dividend.
; expect: proved
; decided by: Z3 over integers
define i32 @src(i32 noundef %x) {
  %q = sdiv i32 %x, 3
  ret i32 %q
}

define i32 @tgt(i32 noundef %x) {
  %wide = sext i32 %x to i64
  %product = mul i64 %wide, 1431655766
  %high = ashr i64 %product, 32
  %down = trunc i64 %high to i32
  %sign = lshr i32 %x, 31
  %q = add i32 %down, %sign
  ret i32 %q
}
