; LangRef, "Binary Operations".

(instruction add ((a W) (b W)) W
  (value (bvadd a b))
  (poison-if nuw (unsigned-add-overflows a b))
  (poison-if nsw (signed-add-overflows a b)))

(instruction sub ((a W) (b W)) W
  (value (bvsub a b))
  (poison-if nuw (unsigned-sub-overflows a b))
  (poison-if nsw (signed-sub-overflows a b)))

(instruction mul ((a W) (b W)) W
  (value (bvmul a b))
  (poison-if nuw (bvumulo a b))
  (poison-if nsw (bvsmulo a b)))

(instruction udiv ((a W) (b W)) W
  (value (bvudiv a b))
  (ub divisor-is-poison (poison b))
  (ub division-by-zero (= b zero))
  (poison-if exact (distinct (bvurem a b) zero)))

(instruction sdiv ((a W) (b W)) W
  (value (bvsdiv a b))
  (ub divisor-is-poison (poison b))
  (ub division-by-zero (= b zero))
  (ub overflow (and (= b ones) (or (poison a) (= a smin))))
  (poison-if exact (distinct (bvsrem a b) zero)))

(instruction urem ((a W) (b W)) W
  (value (bvurem a b))
  (ub divisor-is-poison (poison b))
  (ub division-by-zero (= b zero)))

(instruction srem ((a W) (b W)) W
  (value (bvsrem a b))
  (ub divisor-is-poison (poison b))
  (ub division-by-zero (= b zero))
  (ub overflow (and (= b ones) (or (poison a) (= a smin)))))
