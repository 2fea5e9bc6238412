; Functions of the C and C++ libraries, as IR. Each is found by the names in the comment above it, and by its type.
;
; $size is size_t, $result is the call's type, and $self is a name that no user's function has. $plain is the function
; that a _chk form checks. A line that starts with $fact holds of every run, so the source has it and the target need not.
; $has_poison is false where the caller is machine code, whose registers hold no poison.
;
; A function that calls itself is followed a few times. The call that is then left is one of an unknown function that
; only reads, and it stands for the rest of a string of any length. So functions that agree are written with one helper.

;; strlen
define $size @f(ptr noundef %s) {
  %length = call $size @"$self..distance"(ptr %s, i8 0) $reads
  $fact %size = add $size %length, 1
  $fact call void @llvm.assume(i1 true) [ "dereferenceable"(ptr %s, $size %size) ]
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
  %length = call $size @"$self..search"(ptr %s, i8 0, $size %most) $reads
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
  $fact %ends = icmp eq i8 %c, 0
  $fact %stops = or i1 %found, %ends
  $fact call void @llvm.assume(i1 %stops)
  %seeks.end = icmp eq i8 %byte, 0
  %is.there = or i1 %found, %seeks.end
  %result = select i1 %is.there, ptr %place, ptr null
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
  $fact %is.within = icmp ule $size %rest, %fewer
  $fact call void @llvm.assume(i1 %is.within)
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

;; abs labs llabs
define $result @f($result %x) {
  %absolute = call $result @llvm.abs($result %x, i1 $has_poison)
  ret $result %absolute
}

;; ffs ffsl ffsll
define i32 @f($first %x) {
  %zeros = call $first @llvm.cttz($first %x, i1 true)
  %wide = zext $first %zeros to i128
  %count = trunc i128 %wide to i32
  %place = add i32 %count, 1
  %none = icmp eq $first %x, 0
  %result = select i1 %none, i32 0, i32 %place
  ret i32 %result
}

;; fls flsl flsll
define i32 @f($first %x) {
  %zeros = call $first @llvm.ctlz($first %x, i1 false)
  %width = call $first @llvm.ctpop($first -1)
  %place = sub $first %width, %zeros
  %wide = zext $first %place to i128
  %result = trunc i128 %wide to i32
  ret i32 %result
}

;; toascii
define i32 @f(i32 %c) {
  %low = and i32 %c, 127
  ret i32 %low
}

; C says only whether the result of a test is zero.
;; isdigit
define i32 @f(i32 %c) {
  %digit = sub i32 %c, 48
  %holds = icmp ult i32 %digit, 10
  %truth = zext i1 %holds to i32
  %result = call i32 @"$self..nonzero"(i32 %truth)
  ret i32 %result
}

;; isascii
define i32 @f(i32 %c) {
  %holds = icmp ult i32 %c, 128
  %truth = zext i1 %holds to i32
  %result = call i32 @"$self..nonzero"(i32 %truth)
  ret i32 %result
}

;; bzero
define void @f(ptr %to, $size %count) {
  call void @llvm.memset(ptr %to, i8 0, $size %count, i1 false)
  ret void
}

;; bcopy
define void @f(ptr %from, ptr %to, $size %count) {
  call void @llvm.memmove(ptr %to, ptr %from, $size %count, i1 false)
  ret void
}

;; memccpy
define ptr @f(ptr %to, ptr %from, i32 noundef %wanted, $size noundef %most) {
  %byte = trunc i32 %wanted to i8
  %distance = call $size @"$self..search"(ptr %from, i8 %byte, $size %most) $reads
  %found = icmp ult $size %distance, %most
  %with.byte = add $size %distance, 1
  %count = select i1 %found, $size %with.byte, $size %most
  call void @llvm.memcpy(ptr %to, ptr %from, $size %count, i1 false)
  %end = getelementptr i8, ptr %to, $size %count
  %result = select i1 %found, ptr %end, ptr null
  ret ptr %result
}

; How many bytes there are up to the last such byte and with it, or 0 if there is none.
;; .last
define $size @f(ptr %s, i8 %wanted, $size %count) {
  %none = icmp eq $size %count, 0
  br i1 %none, label %end, label %read
read:
  %fewer = sub $size %count, 1
  %place = getelementptr inbounds nuw i8, ptr %s, $size %fewer
  %c = load i8, ptr %place, !noundef !{}
  %found = icmp eq i8 %c, %wanted
  br i1 %found, label %end, label %more
end:
  ret $size %count
more:
  %rest = call noundef $size @"$self..last"(ptr %s, i8 %wanted, $size %fewer) $reads
  ret $size %rest
}

;; memrchr
define ptr @f(ptr %s, i32 noundef %wanted, $size noundef %count) {
  %byte = trunc i32 %wanted to i8
  %through = call $size @"$self..last"(ptr %s, i8 %byte, $size %count) $reads
  %distance = sub $size %through, 1
  %place = getelementptr i8, ptr %s, $size %distance
  %none = icmp eq $size %through, 0
  %result = select i1 %none, ptr null, ptr %place
  ret ptr %result
}

;; strrchr
define ptr @f(ptr noundef %s, i32 noundef %wanted) {
  %length = call $size @"$self.strlen"(ptr %s) $reads
  %end = getelementptr i8, ptr %s, $size %length
  %byte = trunc i32 %wanted to i8
  %seeks.end = icmp eq i8 %byte, 0
  br i1 %seeks.end, label %done, label %search
done:
  ret ptr %end
search:
  %result = call ptr @"$self.memrchr"(ptr %s, i32 %wanted, $size %length) $reads
  ret ptr %result
}

; How far on the first byte is whose bit is set in %stops.
;; .span
define $size @f(ptr %s, i256 %stops) {
  %c = load i8, ptr %s, !noundef !{}
  %place = zext i8 %c to i256
  %shifted = lshr i256 %stops, %place
  %is.stop = trunc i256 %shifted to i1
  br i1 %is.stop, label %end, label %more
end:
  ret $size 0
more:
  %next = getelementptr i8, ptr %s, $size 1
  %rest = call noundef range($size 0, $largest) $size @"$self..span"(ptr %next, i256 %stops) $reads
  %distance = add $size %rest, 1
  ret $size %distance
}

; The rest of a string from this place on, unless it is empty.
;; .unless.end
define ptr @f(ptr %s, $size %distance) {
  %place = getelementptr i8, ptr %s, $size %distance
  %c = load i8, ptr %place, !noundef !{}
  %ends = icmp eq i8 %c, 0
  %result = select i1 %ends, ptr null, ptr %place
  ret ptr %result
}

;; stpncpy
define ptr @f(ptr %to, ptr %from, $size noundef %count) {
  %length = call $size @"$self.strnlen"(ptr %from, $size %count) $reads
  call void @llvm.memcpy(ptr %to, ptr %from, $size %length, i1 false)
  %end = getelementptr i8, ptr %to, $size %length
  %padding = sub $size %count, %length
  call void @llvm.memset(ptr %end, i8 0, $size %padding, i1 false)
  ret ptr %end
}

;; strncpy
define ptr @f(ptr %to, ptr %from, $size noundef %count) {
  call ptr @"$self.stpncpy"(ptr %to, ptr %from, $size %count) nounwind
  ret ptr %to
}

; Copies so many bytes, and ends them with a zero.
;; .terminated
define void @f(ptr %to, ptr %from, $size %length) {
  call void @llvm.memcpy(ptr %to, ptr %from, $size %length, i1 false)
  %end = getelementptr i8, ptr %to, $size %length
  store i8 0, ptr %end
  ret void
}

;; strlcpy
define $size @f(ptr %to, ptr noundef %from, $size noundef %room) {
  %length = call $size @"$self.strlen"(ptr %from) $reads
  %none = icmp eq $size %room, 0
  br i1 %none, label %end, label %copy
copy:
  %most = sub $size %room, 1
  %kept = call $size @llvm.umin($size %length, $size %most)
  call void @"$self..terminated"(ptr %to, ptr %from, $size %kept) nounwind
  br label %end
end:
  ret $size %length
}

;; strcat
define ptr @f(ptr noundef %to, ptr noundef %from) {
  %length = call $size @"$self.strlen"(ptr %from) $reads
  call void @"$self..append"(ptr %to, ptr %from, $size %length) nounwind
  ret ptr %to
}

;; strncat
define ptr @f(ptr noundef %to, ptr %from, $size noundef %most) {
  %length = call $size @"$self.strnlen"(ptr %from, $size %most) $reads
  call void @"$self..append"(ptr %to, ptr %from, $size %length) nounwind
  ret ptr %to
}

; To append nothing writes a zero over the terminator, which changes nothing.
;; .append
define void @f(ptr %to, ptr %from, $size %length) {
  %start = call $size @"$self.strlen"(ptr %to) $reads
  %end = getelementptr i8, ptr %to, $size %start
  $fact %last = load i8, ptr %end
  $fact %ends = icmp eq i8 %last, 0
  $fact call void @llvm.assume(i1 %ends)
  call void @"$self..terminated"(ptr %end, ptr %from, $size %length) nounwind
  ret void
}

;; strdup
define ptr @f(ptr noundef %s) {
  %length = call $size @"$self.strlen"(ptr %s) $reads
  %result = call ptr @"$self..duplicate"(ptr %s, $size %length) nounwind
  ret ptr %result
}

;; strndup
define ptr @f(ptr %s, $size noundef %most) {
  %length = call $size @"$self.strnlen"(ptr %s, $size %most) $reads
  %result = call ptr @"$self..duplicate"(ptr %s, $size %length) nounwind
  ret ptr %result
}

;; .duplicate
define ptr @f(ptr %s, $size %length) {
  %size = add $size %length, 1
  %new = call ptr @"$self.malloc"($size %size) nounwind
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %end, label %copy
copy:
  call void @"$self..terminated"(ptr %new, ptr %s, $size %length) nounwind
  br label %end
end:
  ret ptr %new
}

; The _chk forms end the program unless the object has room. A room of -1 is unknown.
;; .check
define void @f($size %needed, $size noundef %room) {
  %fits = icmp ule $size %needed, %room
  br i1 %fits, label %end, label %fail
fail:
  call void @"$self..overflow"() noreturn nounwind
  unreachable
end:
  ret void
}

;; __memcpy_chk __memmove_chk __mempcpy_chk __strncpy_chk __stpncpy_chk __strlcpy_chk
define $result @f(ptr %to, ptr %from, $size noundef %count, $size %room) {
  call void @"$self..check"($size %count, $size %room) nounwind
  %result = call $result @"$self.$plain"(ptr %to, ptr %from, $size %count) nounwind
  ret $result %result
}

;; __memset_chk
define ptr @f(ptr %to, i32 %value, $size noundef %count, $size %room) {
  call void @"$self..check"($size %count, $size %room) nounwind
  %result = call ptr @"$self.memset"(ptr %to, i32 %value, $size %count) nounwind
  ret ptr %result
}

;; __memccpy_chk
define ptr @f(ptr %to, ptr %from, i32 %wanted, $size noundef %most, $size %room) {
  call void @"$self..check"($size %most, $size %room) nounwind
  %result = call ptr @"$self.memccpy"(ptr %to, ptr %from, i32 %wanted, $size %most) nounwind
  ret ptr %result
}

;; __strlen_chk
define $size @f(ptr %s, $size %room) {
  %length = call $size @"$self.strlen"(ptr %s) $reads
  %needed = add $size %length, 1
  call void @"$self..check"($size %needed, $size %room) nounwind
  ret $size %length
}

;; __strcpy_chk __stpcpy_chk
define ptr @f(ptr %to, ptr %from, $size %room) {
  call $size @"$self.__strlen_chk"(ptr %from, $size %room) nounwind
  %result = call ptr @"$self.$plain"(ptr %to, ptr %from) nounwind
  ret ptr %result
}

;; __strcat_chk
define ptr @f(ptr %to, ptr %from, $size %room) {
  %result = call ptr @"$self.__strncat_chk"(ptr %to, ptr %from, $size -1, $size %room) nounwind
  ret ptr %result
}

;; __strncat_chk
define ptr @f(ptr %to, ptr %from, $size %most, $size %room) {
  %start = call $size @"$self.strlen"(ptr %to) $reads
  %length = call $size @"$self.strnlen"(ptr %from, $size %most) $reads
  %total = add $size %start, %length
  %needed = add $size %total, 1
  call void @"$self..check"($size %needed, $size %room) nounwind
  call void @"$self..append"(ptr %to, ptr %from, $size %length) nounwind
  ret ptr %to
}

;; erf erff erfl
define $result @f($result %x) {
  %magnitude = call $result @llvm.fabs($result %x)
  %value = call $result @"$self..erf"($result %magnitude) nounwind willreturn nosync nocallback memory(errnomem: write)
  %result = call $result @llvm.copysign($result %value, $result %x)
  ret $result %result
}

; operator new and new[], which throw where their nothrow forms give null.
;; _Znwm _Znam _Znwj _Znaj
define ptr @f($size %size) {
  %new = call ptr @"$self..$plain"($size %size) nounwind
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %throw, label %end
throw:
  call void @"$self..bad_alloc"() noreturn memory(inaccessiblemem: readwrite)
  unreachable
end:
  ret ptr %new
}
