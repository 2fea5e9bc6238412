; The mean without a wider type.
; expect: proved
; decided by: decision diagram
define i32 @src(i32 noundef %x, i32 noundef %y) {
  %wide.x = zext i32 %x to i64
  %wide.y = zext i32 %y to i64
  %sum = add i64 %wide.x, %wide.y
  %half = lshr i64 %sum, 1
  %r = trunc i64 %half to i32
  ret i32 %r
}

define i32 @tgt(i32 noundef %x, i32 noundef %y) {
  %both = and i32 %x, %y
  %one = xor i32 %x, %y
  %half = lshr i32 %one, 1
  %r = add i32 %both, %half
  ret i32 %r
}
