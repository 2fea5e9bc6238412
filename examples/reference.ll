; What the program means.
define i32 @_Z4areaii(i32 noundef %width, i32 noundef %height) {
  %area = mul nsw i32 %width, %height
  ret i32 %area
}

define i32 @twice(i32 noundef %x) {
  %twice = mul i32 %x, 2
  ret i32 %twice
}

define i32 @next(i32 noundef %x) {
  %next = add nsw i32 %x, 1
  ret i32 %next
}

define void @halve(ptr noundef %cell) {
  %whole = load i32, ptr %cell
  %half = sdiv i32 %whole, 2
  store i32 %half, ptr %cell
  ret void
}
