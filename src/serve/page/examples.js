// The examples to choose from. Each is a job with a title.

/** @type {({title: string} & Partial<import("./link.js").Job>)[]} */
export const EXAMPLES = [
  {
    title: "A flag that overflows",
    text: `define i8 @src(i8 %x, i8 %y) {
  %twice = mul i8 %x, 2
  %sum = add i8 %twice, %y
  ret i8 %sum
}

define i8 @tgt(i8 %x, i8 %y) {
  %twice = shl nsw i8 %x, 1
  %sum = add i8 %twice, %y
  ret i8 %sum
}
`,
  },
  {
    title: "A correct fold, at other widths",
    question: "widths",
    text: `define i32 @src(i32 %x) {
  %sign = ashr i32 %x, 31
  %low = and i32 %sign, 1
  ret i32 %low
}

define i32 @tgt(i32 %x) {
  %low = lshr i32 %x, 31
  ret i32 %low
}
`,
  },
  {
    title: "Which flags does it need?",
    question: "flags",
    text: `define i1 @src(i8 %x) {
  %next = add nuw nsw i8 %x, 1
  %grows = icmp sgt i8 %next, %x
  ret i1 %grows
}

define i1 @tgt(i8 %x) {
  ret i1 true
}
`,
  },
  {
    title: "For which constants does it hold?",
    question: "precondition",
    text: `define i8 @src(i8 %x, i8 %C) {
  %rest = urem i8 %x, %C
  ret i8 %rest
}

define i8 @tgt(i8 %x, i8 %C) {
  %mask = add i8 %C, -1
  %rest = and i8 %x, %mask
  ret i8 %rest
}
`,
  },
  {
    title: "Pointers that may alias",
    text: `define i32 @src(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %seen = load i32, ptr %p
  ret i32 %seen
}

define i32 @tgt(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  ret i32 1
}
`,
  },
  {
    title: "A test and its CHECK lines",
    text: `; RUN: opt < %s -passes=instcombine -S | FileCheck %s

define i8 @quarter(i8 %x) {
; CHECK-LABEL: @quarter(
; CHECK-NEXT:    [[R:%.*]] = lshr i8 [[X:%.*]], 2
; CHECK-NEXT:    ret i8 [[R]]
;
  %r = udiv i8 %x, 4
  ret i8 %r
}

define i8 @signed_quarter(i8 %x) {
; CHECK-LABEL: @signed_quarter(
; CHECK-NEXT:    [[R:%.*]] = ashr i8 [[X:%.*]], 2
; CHECK-NEXT:    ret i8 [[R]]
;
  %r = sdiv i8 %x, 4
  ret i8 %r
}
`,
  },
  {
    title: "A loop, pass by pass",
    question: "opt",
    passes: "loop(loop-rotate,indvars),instcombine",
    text: `define i8 @count(i8 noundef %n) {
entry:
  br label %head

head:
  %i = phi i8 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i8 %i, %n
  br i1 %more, label %body, label %exit

body:
  %next = add nuw i8 %i, 1
  br label %head

exit:
  ret i8 %i
}
`,
  },
];
