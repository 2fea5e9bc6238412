; RUN: opt < %s -passes=instcombine -S | FileCheck %s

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
; CHECK-NEXT:    [[R:%.*]] = sdiv i8 [[X:%.*]], 4
; CHECK-NEXT:    ret i8 [[R]]
;
  %r = sdiv i8 %x, 4
  ret i8 %r
}
