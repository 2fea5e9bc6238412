; Counting bits in parallel, within the word.
; expect: proved
; decided by: decision diagram
define i32 @src(i32 noundef %x) {
  %h = lshr i32 %x, 1
  %odd = and i32 %h, 1431655765
  %twos = sub i32 %x, %odd
  %a = and i32 %twos, 858993459
  %s = lshr i32 %twos, 2
  %b = and i32 %s, 858993459
  %fours = add i32 %a, %b
  %t = lshr i32 %fours, 4
  %u = add i32 %fours, %t
  %bytes = and i32 %u, 252645135
  %all = mul i32 %bytes, 16843009
  %r = lshr i32 %all, 24
  ret i32 %r
}

define i32 @tgt(i32 noundef %x) {
  %r = call i32 @llvm.ctpop.i32(i32 %x)
  ret i32 %r
}
