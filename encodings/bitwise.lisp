; LangRef, "Bitwise Binary Operations".

(instruction shl ((a W) (b W)) W
  (value (bvshl a b))
  (poison-when shift-too-far (too-far b))
  (poison-if nuw (unsigned-shl-overflows a b))
  (poison-if nsw (signed-shl-overflows a b)))

(instruction lshr ((a W) (b W)) W
  (value (bvlshr a b))
  (poison-when shift-too-far (too-far b))
  (poison-if exact (distinct (bvshl (bvlshr a b) b) a)))

(instruction ashr ((a W) (b W)) W
  (value (bvashr a b))
  (poison-when shift-too-far (too-far b))
  (poison-if exact (distinct (bvshl (bvlshr a b) b) a)))

(instruction and ((a W) (b W)) W
  (value (bvand a b)))

(instruction or ((a W) (b W)) W
  (value (bvor a b))
  (poison-if disjoint (distinct (bvand a b) zero)))

(instruction xor ((a W) (b W)) W
  (value (bvxor a b)))
