; LangRef, "Conversion Operations".

(instruction trunc ((a W)) V
  (value (extract (- V 1) 0 a))
  (poison-if nuw (not (fits-unsigned V a)))
  (poison-if nsw (not (fits-signed V a))))

(instruction zext ((a W)) V
  (value (zero_extend (- V W) a))
  (poison-if nneg (negative a)))

(instruction sext ((a W)) V
  (value (sign_extend (- V W) a)))

(instruction bitcast ((a W)) W
  (value a))
