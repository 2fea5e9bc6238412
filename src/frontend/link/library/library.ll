; Functions of the C library, as IR. Each is found by the names in the comment above it, and by its type.
;
; $size is size_t, and $self is a name that no user's function has. A function that calls itself is followed a few
; times, and the call that is then left is one of an unknown function that only reads.

;; strlen
define $size @f(ptr noundef %s) {
  %c = load i8, ptr %s, !noundef !{}
  %ends = icmp eq i8 %c, 0
  br i1 %ends, label %end, label %more
end:
  ret $size 0
more:
  %next = getelementptr i8, ptr %s, $size 1
  %rest = call noundef range($size 0, $largest) $size @"$self.strlen"(ptr %next) $reads
  %length = add $size %rest, 1
  ret $size %length
}

;; wcslen
define $size @f(ptr noundef %s) {
  %c = load i32, ptr %s, align 1, !noundef !{}
  %ends = icmp eq i32 %c, 0
  br i1 %ends, label %end, label %more
end:
  ret $size 0
more:
  %next = getelementptr i8, ptr %s, $size 4
  %rest = call noundef range($size 0, $largest) $size @"$self.wcslen"(ptr %next) $reads
  %length = add $size %rest, 1
  ret $size %length
}

;; strnlen
define $size @f(ptr %s, $size noundef %most) {
  %none = icmp eq $size %most, 0
  br i1 %none, label %end, label %read
read:
  %c = load i8, ptr %s, !noundef !{}
  %ends = icmp eq i8 %c, 0
  br i1 %ends, label %end, label %more
end:
  ret $size 0
more:
  %next = getelementptr i8, ptr %s, $size 1
  %fewer = sub $size %most, 1
  %rest = call noundef range($size 0, $largest) $size @"$self.strnlen"(ptr %next, $size %fewer) $reads
  %length = add $size %rest, 1
  ret $size %length
}

; Only the sign of a comparison's result is specified. A run chooses a value of 25 bits, or else a source that negates
; it could choose to overflow, and so allow anything. LLVM's expansions subtract at most three bytes.
;; .magnitude
define i32 @f() {
  %any = freeze i32 poison
  %high = shl i32 %any, 7
  %small = ashr i32 %high, 7
  ret i32 %small
}

; In its place if the target could tell. A run may also choose one value of any size, which is part of the input.
;; .wide
@"$self.magnitude" = external constant i32
define i32 @f() {
  %any = freeze i32 poison
  %high = shl i32 %any, 7
  %small = ashr i32 %high, 7
  %held = load i32, ptr @"$self.magnitude"
  %given = freeze i32 %held
  %is.wide = icmp slt i32 %any, 0
  %chosen = select i1 %is.wide, i32 %given, i32 %small
  ret i32 %chosen
}

;; .signed
define i32 @f(i32 %sign) {
  %any = call i32 @"$self..magnitude"()
  %size = call i32 @llvm.abs.i32(i32 %any, i1 false)
  %some = call i32 @llvm.umax.i32(i32 %size, i32 1)
  %negative = sub i32 0, %some
  %positive = call i32 @llvm.umin.i32(i32 %some, i32 2147483647)
  %below = icmp slt i32 %sign, 0
  %other = select i1 %below, i32 %negative, i32 %positive
  %same = icmp eq i32 %sign, 0
  %result = select i1 %same, i32 0, i32 %other
  ret i32 %result
}

;; .nonzero
define i32 @f(i32 %sign) {
  %any = call i32 @"$self..magnitude"()
  %other = call i32 @llvm.umax.i32(i32 %any, i32 1)
  %same = icmp eq i32 %sign, 0
  %result = select i1 %same, i32 0, i32 %other
  ret i32 %result
}

; In the place of those two where the size of the result is not looked at, so that there is no choice to try.
;; .itself
define i32 @f(i32 %sign) {
  ret i32 %sign
}

; Every byte is read, so that any poison among them spreads to the result.
;; .bytes
define i32 @f(ptr %a, ptr %b, $size %count) {
  %none = icmp eq $size %count, 0
  br i1 %none, label %end, label %read
end:
  ret i32 0
read:
  %x = load i8, ptr %a
  %y = load i8, ptr %b
  %first = call i32 @llvm.ucmp.i32.i8(i8 %x, i8 %y)
  %a.next = getelementptr i8, ptr %a, $size 1
  %b.next = getelementptr i8, ptr %b, $size 1
  %fewer = sub $size %count, 1
  %rest = call range(i32 -1, 2) i32 @"$self..bytes"(ptr %a.next, ptr %b.next, $size %fewer) $reads
  %twice = add i32 %first, %first
  %sum = add i32 %twice, %rest
  %sign = call i32 @llvm.scmp.i32.i32(i32 %sum, i32 0)
  ret i32 %sign
}

;; .readable
define void @f(ptr %a, ptr %b, $size noundef %count) {
  %none = icmp eq $size %count, 0
  br i1 %none, label %end, label %check
check:
  call void @llvm.assume(i1 true) [ "dereferenceable"(ptr %a, $size %count), "dereferenceable"(ptr %b, $size %count) ]
  br label %end
end:
  ret void
}

;; memcmp
define i32 @f(ptr %a, ptr %b, $size noundef %count) {
  call void @"$self..readable"(ptr %a, ptr %b, $size %count)
  %sign = call i32 @"$self..bytes"(ptr %a, ptr %b, $size %count) $reads
  %result = call i32 @"$self..signed"(i32 %sign)
  ret i32 %result
}

;; bcmp
define i32 @f(ptr %a, ptr %b, $size noundef %count) {
  call void @"$self..readable"(ptr %a, ptr %b, $size %count)
  %sign = call i32 @"$self..bytes"(ptr %a, ptr %b, $size %count) $reads
  %result = call i32 @"$self..nonzero"(i32 %sign)
  ret i32 %result
}

;; .strings
define i32 @f(ptr %a, ptr %b, $size %most) {
  %none = icmp eq $size %most, 0
  br i1 %none, label %end, label %read
end:
  ret i32 0
read:
  %x = load i8, ptr %a, !noundef !{}
  %y = load i8, ptr %b, !noundef !{}
  %first = call i32 @llvm.ucmp.i32.i8(i8 %x, i8 %y)
  %differ = icmp ne i8 %x, %y
  %ends = icmp eq i8 %x, 0
  %stops = or i1 %differ, %ends
  br i1 %stops, label %stop, label %more
stop:
  ret i32 %first
more:
  %a.next = getelementptr i8, ptr %a, $size 1
  %b.next = getelementptr i8, ptr %b, $size 1
  %fewer = sub $size %most, 1
  %rest = call noundef i32 @"$self..strings"(ptr %a.next, ptr %b.next, $size %fewer) $reads
  ret i32 %rest
}

;; strcmp
define i32 @f(ptr noundef %a, ptr noundef %b) {
  %sign = call i32 @"$self..strings"(ptr %a, ptr %b, $size -1) $reads
  %result = call i32 @"$self..signed"(i32 %sign)
  ret i32 %result
}

;; strncmp
define i32 @f(ptr %a, ptr %b, $size noundef %most) {
  %sign = call i32 @"$self..strings"(ptr %a, ptr %b, $size %most) $reads
  %result = call i32 @"$self..signed"(i32 %sign)
  ret i32 %result
}

; How far on the first such byte is, or the terminator if that comes before it.
;; .distance
define $size @f(ptr %s, i8 %wanted) {
  %c = load i8, ptr %s, !noundef !{}
  %found = icmp eq i8 %c, %wanted
  %ends = icmp eq i8 %c, 0
  %stops = or i1 %found, %ends
  br i1 %stops, label %end, label %more
end:
  ret $size 0
more:
  %next = getelementptr i8, ptr %s, $size 1
  %rest = call noundef range($size 0, $largest) $size @"$self..distance"(ptr %next, i8 %wanted) $reads
  %distance = add $size %rest, 1
  ret $size %distance
}

;; strchr
define ptr @f(ptr noundef %s, i32 noundef %wanted) {
  %byte = trunc i32 %wanted to i8
  %distance = call $size @"$self..distance"(ptr %s, i8 %byte) $reads
  %place = getelementptr i8, ptr %s, $size %distance
  %c = load i8, ptr %place, !noundef !{}
  %found = icmp eq i8 %c, %byte
  %result = select i1 %found, ptr %place, ptr null
  ret ptr %result
}

; How far on the first such byte is, or the count if there is none.
;; .search
define $size @f(ptr %s, i8 %wanted, $size %count) {
  %none = icmp eq $size %count, 0
  br i1 %none, label %end, label %read
read:
  %c = load i8, ptr %s, !noundef !{}
  %found = icmp eq i8 %c, %wanted
  br i1 %found, label %end, label %more
end:
  ret $size 0
more:
  %next = getelementptr i8, ptr %s, $size 1
  %fewer = sub $size %count, 1
  %rest = call noundef range($size 0, $largest) $size @"$self..search"(ptr %next, i8 %wanted, $size %fewer) $reads
  %distance = add $size %rest, 1
  ret $size %distance
}

;; memchr
define ptr @f(ptr %s, i32 noundef %wanted, $size noundef %count) {
  %byte = trunc i32 %wanted to i8
  %distance = call $size @"$self..search"(ptr %s, i8 %byte, $size %count) $reads
  %place = getelementptr i8, ptr %s, $size %distance
  %found = icmp ult $size %distance, %count
  %result = select i1 %found, ptr %place, ptr null
  ret ptr %result
}

;; memcpy
define ptr @f(ptr %to, ptr %from, $size %count) {
  call void @llvm.memcpy(ptr %to, ptr %from, $size %count, i1 false)
  ret ptr %to
}

;; mempcpy
define ptr @f(ptr %to, ptr %from, $size noundef %count) {
  call void @llvm.memcpy(ptr %to, ptr %from, $size %count, i1 false)
  %end = getelementptr i8, ptr %to, $size %count
  ret ptr %end
}

;; memmove
define ptr @f(ptr %to, ptr %from, $size %count) {
  call void @llvm.memmove(ptr %to, ptr %from, $size %count, i1 false)
  ret ptr %to
}

;; memset
define ptr @f(ptr %to, i32 %value, $size %count) {
  %byte = trunc i32 %value to i8
  call void @llvm.memset(ptr %to, i8 %byte, $size %count, i1 false)
  ret ptr %to
}

;; strcpy
define ptr @f(ptr noundef %to, ptr noundef %from) {
  %length = call $size @"$self.strlen"(ptr %from) $reads
  %count = add $size %length, 1
  call void @llvm.memcpy(ptr %to, ptr %from, $size %count, i1 false)
  ret ptr %to
}

;; stpcpy
define ptr @f(ptr noundef %to, ptr noundef %from) {
  %length = call $size @"$self.strlen"(ptr %from) $reads
  %count = add $size %length, 1
  call void @llvm.memcpy(ptr %to, ptr %from, $size %count, i1 false)
  %end = getelementptr i8, ptr %to, $size %length
  ret ptr %end
}

;; abs
define i32 @f(i32 %x) {
  %absolute = call i32 @llvm.abs(i32 %x, i1 true)
  ret i32 %absolute
}

;; labs
define $size @f($size %x) {
  %absolute = call $size @llvm.abs($size %x, i1 true)
  ret $size %absolute
}

;; llabs
define i64 @f(i64 %x) {
  %absolute = call i64 @llvm.abs(i64 %x, i1 true)
  ret i64 %absolute
}

;; ffs
define i32 @f(i32 %x) {
  %zeros = call i32 @llvm.cttz.i32(i32 %x, i1 false)
  %place = add i32 %zeros, 1
  %none = icmp eq i32 %x, 0
  %result = select i1 %none, i32 0, i32 %place
  ret i32 %result
}

;; toascii
define i32 @f(i32 %c) {
  %low = and i32 %c, 127
  ret i32 %low
}
