; (x + y)(x - y) is x^2 - y^2 in any ring.
; expect: proved
; decided by: terms
define i64 @src(i64 noundef %x, i64 noundef %y) {
  %sum = add i64 %x, %y
  %difference = sub i64 %x, %y
  %r = mul i64 %sum, %difference
  ret i64 %r
}

define i64 @tgt(i64 noundef %x, i64 noundef %y) {
  %xx = mul i64 %x, %x
  %yy = mul i64 %y, %y
  %r = sub i64 %xx, %yy
  ret i64 %r
}
