; LangRef, "Standard C/C++ Library Intrinsics": abs, the minima and maxima, and the three-way
; comparisons.

(instruction llvm.abs ((a W) (min-is-poison 1)) W
  (value (ite (negative a) (bvneg a) a))
  (poison-when is-int-min (and min-is-poison (= a smin))))

(instruction llvm.smax ((a W) (b W)) W
  (value (ite (bvslt a b) b a)))

(instruction llvm.smin ((a W) (b W)) W
  (value (ite (bvslt a b) a b)))

(instruction llvm.umax ((a W) (b W)) W
  (value (ite (bvult a b) b a)))

(instruction llvm.umin ((a W) (b W)) W
  (value (ite (bvult a b) a b)))

(instruction llvm.scmp ((a W) (b W)) V
  (value (ite (bvslt a b) (bv -1 V) (ite (= a b) (bv 0 V) (bv 1 V)))))

(instruction llvm.ucmp ((a W) (b W)) V
  (value (ite (bvult a b) (bv -1 V) (ite (= a b) (bv 0 V) (bv 1 V)))))
