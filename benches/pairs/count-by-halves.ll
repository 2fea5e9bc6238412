; The set bits of both halves.
; expect: proved
; decided by: decision diagram
define i64 @src(i64 noundef %x) {
  %r = call i64 @llvm.ctpop.i64(i64 %x)
  ret i64 %r
}

define i64 @tgt(i64 noundef %x) {
  %low = and i64 %x, 4294967295
  %high = lshr i64 %x, 32
  %some = call i64 @llvm.ctpop.i64(i64 %low)
  %others = call i64 @llvm.ctpop.i64(i64 %high)
  %r = add i64 %some, %others
  ret i64 %r
}
