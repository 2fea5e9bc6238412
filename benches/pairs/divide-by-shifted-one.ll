; A divisor that is a power of two, by a variable.
; expect: proved
; decided by: case split
define i64 @src(i64 %x, i64 %n) {
  %power = shl i64 1, %n
  %r = udiv i64 %x, %power
  ret i64 %r
}

define i64 @tgt(i64 %x, i64 %n) {
  %r = lshr i64 %x, %n
  ret i64 %r
}
