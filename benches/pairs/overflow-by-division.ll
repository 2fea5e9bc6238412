; The portable test for overflow, and the intrinsic.
; expect: proved
; decided by: Z3 over integers
define i1 @src(i32 noundef %x, i32 noundef %y) {
  %product = mul i32 %x, %y
  %back = udiv i32 %product, %x
  %r = icmp ne i32 %back, %y
  ret i1 %r
}

define i1 @tgt(i32 noundef %x, i32 noundef %y) {
  %both = call { i32, i1 } @llvm.umul.with.overflow.i32(i32 %x, i32 %y)
  %r = extractvalue { i32, i1 } %both, 1
  ret i1 %r
}
