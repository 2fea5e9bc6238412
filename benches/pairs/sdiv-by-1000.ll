; Division by 1000 as a product with 2^38 / 1000, plus one for a negative dividend.
; expect: proved
; decided by: Z3 over integers
define i32 @src(i32 noundef %x) {
  %q = sdiv i32 %x, 1000
  ret i32 %q
}

define i32 @tgt(i32 noundef %x) {
  %wide = sext i32 %x to i64
  %product = mul i64 %wide, 274877907
  %high = ashr i64 %product, 38
  %down = trunc i64 %high to i32
  %sign = lshr i32 %x, 31
  %q = add i32 %down, %sign
  ret i32 %q
}
