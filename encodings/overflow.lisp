; LangRef, "Arithmetic with Overflow Intrinsics" and "Saturation Arithmetic Intrinsics".

(instruction llvm.sadd.with.overflow ((a W) (b W)) (W 1)
  (value (bvadd a b) (signed-add-overflows a b)))

(instruction llvm.uadd.with.overflow ((a W) (b W)) (W 1)
  (value (bvadd a b) (unsigned-add-overflows a b)))

(instruction llvm.ssub.with.overflow ((a W) (b W)) (W 1)
  (value (bvsub a b) (signed-sub-overflows a b)))

(instruction llvm.usub.with.overflow ((a W) (b W)) (W 1)
  (value (bvsub a b) (unsigned-sub-overflows a b)))

(instruction llvm.smul.with.overflow ((a W) (b W)) (W 1)
  (value (bvmul a b) (bvsmulo a b)))

(instruction llvm.umul.with.overflow ((a W) (b W)) (W 1)
  (value (bvmul a b) (bvumulo a b)))

; A signed sum, difference or shift that overflows saturates to smin if a is negative, else to smax.
(instruction llvm.sadd.sat ((a W) (b W)) W
  (value (ite (signed-add-overflows a b) (ite (negative a) smin smax) (bvadd a b))))

(instruction llvm.uadd.sat ((a W) (b W)) W
  (value (ite (unsigned-add-overflows a b) ones (bvadd a b))))

(instruction llvm.ssub.sat ((a W) (b W)) W
  (value (ite (signed-sub-overflows a b) (ite (negative a) smin smax) (bvsub a b))))

(instruction llvm.usub.sat ((a W) (b W)) W
  (value (ite (unsigned-sub-overflows a b) zero (bvsub a b))))

(instruction llvm.sshl.sat ((a W) (b W)) W
  (value (ite (signed-shl-overflows a b) (ite (negative a) smin smax) (bvshl a b)))
  (poison-when shift-too-far (too-far b)))

(instruction llvm.ushl.sat ((a W) (b W)) W
  (value (ite (unsigned-shl-overflows a b) ones (bvshl a b)))
  (poison-when shift-too-far (too-far b)))
