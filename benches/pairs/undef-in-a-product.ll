; The target reads y twice, and the source must be shown to follow each read.
; expect: proved
; decided by: terms
define i32 @src(i32 %x, i32 %y) {
  %next = add i32 %y, 1
  %scaled = mul i32 %x, %next
  %r = sub i32 %scaled, %y
  ret i32 %r
}

define i32 @tgt(i32 %x, i32 %y) {
  %next = sub i32 %y, -1
  %scaled = mul i32 %next, %x
  %minus = sub i32 0, %y
  %r = add i32 %minus, %scaled
  ret i32 %r
}
