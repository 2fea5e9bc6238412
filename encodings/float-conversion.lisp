; LangRef, "Conversion Operations" on floats, the saturating conversions, and llvm.lround,
; llvm.llround, llvm.lrint and llvm.llrint. P is the precision of the operand, and Q of the result.

(instruction fptrunc ((a W)) V (value (rounding R (fp.convert P a V Q))))
(instruction fpext ((a W)) V (value (fp.convert P a V Q)))
(instruction sitofp ((a W)) V (value (rounding R (fp.from_signed a V Q))))
(instruction uitofp ((a W)) V
  (value (rounding R (fp.from_signed (zero_extend 1 a) V Q)))
  (poison-if nneg (negative a)))

; |a| rounded towards zero, as an n-bit integer. It is meaningful only if |a| < 2^n.
(define (whole-part p a n)
  (let ((bits (+ n (width a)))
        (power (bvsub (zero_extend (+ n p) (exponent p a)) (bv (bias p a) bits)))
        (digits (zero_extend (- bits p) (concat true (fraction p a)))))
    (ite (negative power) (bv 0 n) (extract (+ n p -2) (- p 1) (bvshl digits power)))))
; Whether a is finite and |a| < 2^n.
(define (below-power p a n)
  (bvult (exponent p a) (bv (min (+ (bias p a) n) (+ (* 2 (bias p a)) 1)) (exponent-bits p a))))

(define (to-signed p a n) (ite (negative a) (bvneg (whole-part p a n)) (whole-part p a n)))
(define (fits-as-unsigned p a n) (ite (negative a) (below-power p a 0) (below-power p a n)))
(define (fits-as-signed p a n)
  (or (below-power p a (- n 1))
      (and (negative a) (below-power p a n) (is-0 (bvshl (whole-part p a n) (bv 1 n))))))

(instruction fptoui ((a W)) V
  (value (whole-part P a V))
  (poison-when out-of-range (not (fits-as-unsigned P a V))))

(instruction fptosi ((a W)) V
  (value (to-signed P a V))
  (poison-when out-of-range (not (fits-as-signed P a V))))

(instruction llvm.fptoui.sat ((a W)) V
  (value (ite (or (is-nan P a) (negative a)) (bv 0 V) (ite (fits-as-unsigned P a V) (whole-part P a V) (bv -1 V)))))

(instruction llvm.fptosi.sat ((a W)) V
  (let greatest (bvlshr (bv -1 V) (bv 1 V)))
  (let extreme (ite (is-nan P a) (bv 0 V) (ite (negative a) (bvnot greatest) greatest)))
  (value (ite (fits-as-signed P a V) (to-signed P a V) extreme)))

; a as a signed integer or, if it does not fit, the arbitrary value `any`.
(define (signed-or p a any) (ite (fits-as-signed p a (width any)) (to-signed p a (width any)) any))

(instruction llvm.lround ((a W)) V
  (choice any V)
  (value (signed-or P (fp.roundToIntegral RNA P a) any)))
(instruction llvm.llround ((a W)) V
  (choice any V)
  (value (signed-or P (fp.roundToIntegral RNA P a) any)))
(instruction llvm.lrint ((a W)) V
  (choice any V)
  (value (signed-or P (fp.roundToIntegral RNE P a) any)))
(instruction llvm.llrint ((a W)) V
  (choice any V)
  (value (signed-or P (fp.roundToIntegral RNE P a) any)))
