; Two shifts that look as if they were one.
define i8 @src(i8 %x) {
  %up = shl i8 %x, 3
  %down = lshr i8 %up, 1
  ret i8 %down
}

define i8 @tgt(i8 %x) {
  %both = shl i8 %x, 2
  ret i8 %both
}
