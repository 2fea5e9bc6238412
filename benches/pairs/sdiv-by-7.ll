; Division by 7 as a product with 2^34 / 7, plus one for a negative dividend.
; expect: proved
; decided by: Z3 over integers
define i32 @src(i32 noundef %x) {
  %q = sdiv i32 %x, 7
  ret i32 %q
}

define i32 @tgt(i32 noundef %x) {
  %wide = sext i32 %x to i64
  %product = mul i64 %wide, -1840700269
  %high = lshr i64 %product, 32
  %part = trunc i64 %high to i32
  %sum = add i32 %part, %x
  %down = ashr i32 %sum, 2
  %sign = lshr i32 %x, 31
  %q = add i32 %down, %sign
  ret i32 %q
}
