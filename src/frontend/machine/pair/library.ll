; The functions of the C library that a compiler knows, and so may leave out of its DWARF.
declare ptr @malloc(i64)
declare ptr @calloc(i64, i64)
declare ptr @realloc(ptr, i64)
declare void @free(ptr)
declare i64 @strlen(ptr)
declare i64 @strnlen(ptr, i64)
declare i64 @strspn(ptr, ptr)
declare i64 @strcspn(ptr, ptr)
declare i32 @strcmp(ptr, ptr)
declare i32 @strncmp(ptr, ptr, i64)
declare i32 @memcmp(ptr, ptr, i64)
declare i32 @bcmp(ptr, ptr, i64)
declare ptr @strchr(ptr, i32)
declare ptr @strrchr(ptr, i32)
declare ptr @strstr(ptr, ptr)
declare ptr @strpbrk(ptr, ptr)
declare ptr @memchr(ptr, i32, i64)
declare ptr @strcpy(ptr, ptr)
declare ptr @stpcpy(ptr, ptr)
declare ptr @strcat(ptr, ptr)
declare ptr @strncpy(ptr, ptr, i64)
declare ptr @strdup(ptr)
declare i32 @puts(ptr)
declare i32 @putchar(i32)
declare i32 @fputs(ptr, ptr)
declare i32 @fputc(i32, ptr)
declare i64 @fwrite(ptr, i64, i64, ptr)
declare i64 @fread(ptr, i64, i64, ptr)
declare ptr @fopen(ptr, ptr)
declare double @ldexp(double, i32)
declare double @frexp(double, ptr)
declare double @strtod(ptr, ptr)
declare ptr @__errno_location()
declare void @abort() noreturn
declare void @exit(i32) noreturn
declare void @__assert_fail(ptr, ptr, i32, ptr) noreturn

@taken = global [36 x ptr] [
  ptr @malloc,
  ptr @calloc,
  ptr @realloc,
  ptr @free,
  ptr @strlen,
  ptr @strnlen,
  ptr @strspn,
  ptr @strcspn,
  ptr @strcmp,
  ptr @strncmp,
  ptr @memcmp,
  ptr @bcmp,
  ptr @strchr,
  ptr @strrchr,
  ptr @strstr,
  ptr @strpbrk,
  ptr @memchr,
  ptr @strcpy,
  ptr @stpcpy,
  ptr @strcat,
  ptr @strncpy,
  ptr @strdup,
  ptr @puts,
  ptr @putchar,
  ptr @fputs,
  ptr @fputc,
  ptr @fwrite,
  ptr @fread,
  ptr @fopen,
  ptr @ldexp,
  ptr @frexp,
  ptr @strtod,
  ptr @__errno_location,
  ptr @abort,
  ptr @exit,
  ptr @__assert_fail
]
