; LangRef, "Bit Manipulation Intrinsics".
; A count of bits is computed in the N bits that it needs, and then extended to W.

(instruction llvm.bitreverse ((a W)) W
  (value (fold (i 1 W) (reversed (bit 0 a)) (concat reversed (bit i a)))))

(instruction llvm.bswap ((a W)) W
  (value (fold (i 1 (/ W 8)) (swapped (extract 7 0 a)) (concat swapped (extract (+ (* 8 i) 7) (* 8 i) a)))))

(instruction llvm.ctpop ((a W)) W
  (let N (bits-for W))
  (value (zero_extend (- W N) (fold (i 0 W) (count (bv 0 N)) (bvadd count (zero_extend (- N 1) (bit i a)))))))

(instruction llvm.ctlz ((a W) (zero-is-poison 1)) W
  (let N (bits-for W))
  (value (zero_extend (- W N) (fold (i 0 W) (count (bv W N)) (ite (bit i a) (bv (- W 1 i) N) count))))
  (poison-when is-zero (and zero-is-poison (= a zero))))

(instruction llvm.cttz ((a W) (zero-is-poison 1)) W
  (let N (bits-for W))
  (value (zero_extend (- W N) (fold (i 0 W) (count (bv W N)) (ite (bit (- W 1 i) a) (bv (- W 1 i) N) count))))
  (poison-when is-zero (and zero-is-poison (= a zero))))

; If the amount is 0, one operand is shifted by W. SMT-LIB defines that as zero, as is needed here.
(instruction llvm.fshl ((a W) (b W) (c W)) W
  (let amount (bvurem c (bv W W)))
  (value (bvor (bvshl a amount) (bvlshr b (bvsub (bv W W) amount)))))

(instruction llvm.fshr ((a W) (b W) (c W)) W
  (let amount (bvurem c (bv W W)))
  (value (bvor (bvshl a (bvsub (bv W W) amount)) (bvlshr b amount))))

(instruction llvm.clmul ((a W) (b W)) W
  (value (fold (i 0 W) (sum zero) (bvxor sum (ite (bit i b) (bvshl a (bv i W)) zero)))))
