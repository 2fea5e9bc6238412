; LangRef, "General Intrinsics": expect and assume.

(instruction llvm.expect ((a W) (expected W)) W
  (value a)
  (propagate (poison a)))

(instruction llvm.expect.with.probability ((a W) (expected W)) W
  (value a)
  (propagate (poison a)))

(instruction llvm.assume ((condition 1)) ()
  (ub assumption-is-poison (poison condition))
  (ub assumption-is-false (not condition)))
