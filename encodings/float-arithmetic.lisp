; LangRef, "Unary Operations", "Binary Operations" and "Standard C/C++ Library Intrinsics", on
; floats. P is the precision of the first operand, and R is the rounding mode.

(instruction fneg ((a W)) W (value (negated a)))
(instruction llvm.fabs ((a W)) W (value (absolute a)))
(instruction llvm.copysign ((a W) (b W)) W (value (with-sign (negative b) a)))

(instruction fadd ((a W) (b W)) W (value (rounding R (fp.add P a b))))
(instruction fsub ((a W) (b W)) W (value (rounding R (fp.add P a (negated b)))))
(instruction fmul ((a W) (b W)) W (value (rounding R (fp.mul P a b))))
(instruction fdiv ((a W) (b W)) W (value (rounding R (fp.div P a b))))
(instruction frem ((a W) (b W)) W (value (fp.fmod P a b)))
(instruction llvm.sqrt ((a W)) W (value (rounding R (fp.sqrt P a))))
(instruction llvm.canonicalize ((a W)) W (value a))
(instruction llvm.fma ((a W) (b W) (c W)) W (value (rounding R (fp.fma P a b c))))

(instruction llvm.fmuladd ((a W) (b W) (c W)) W
  (choice fused)
  (value (ite fused (rounding R (fp.fma P a b c)) (rounding R (fp.add P (rounding R (fp.mul P a b)) c)))))

(instruction llvm.floor ((a W)) W (value (fp.roundToIntegral RTN P a)))
(instruction llvm.ceil ((a W)) W (value (fp.roundToIntegral RTP P a)))
(instruction llvm.trunc ((a W)) W (value (fp.roundToIntegral RTZ P a)))
(instruction llvm.round ((a W)) W (value (fp.roundToIntegral RNA P a)))
(instruction llvm.roundeven ((a W)) W (value (fp.roundToIntegral RNE P a)))
(instruction llvm.rint ((a W)) W (value (fp.roundToIntegral RNE P a)))
(instruction llvm.nearbyint ((a W)) W (value (fp.roundToIntegral RNE P a)))

; `with-wider-exponent` widens the exponent by three bits. No value of the original format is then subnormal, so
; multiplying by a power of two only changes the exponent.
(define (with-wider-exponent p a) (fp.convert p a (+ (width a) 3) p))
(define (is-special p a) (or (is-zero a) (not (is-finite p a))))
(define (with-exponent p e a) (concat (negative a) (concat e (fraction p a))))

; a * 2^n.
(define (scaled p a n)
  (let ((wide (with-wider-exponent p a))
        (bits (exponent-bits p wide))
        (reach (bv (* 3 (+ (bias p a) 1)) (+ (width n) bits)))
        (steps (clamp (bvneg reach) reach (sign_extend bits n)))
        (exact (with-exponent p (bvadd (exponent p wide) (extract (- bits 1) 0 steps)) wide)))
    (ite (is-special p a) a (fp.convert p exact (width a) p))))

(instruction llvm.ldexp ((a W) (n V)) W (value (scaled P a n)))

(instruction llvm.frexp ((a W)) (W V)
  (choice unspecified V)
  (let wide (with-wider-exponent P a))
  (let found (bvsub (exponent P wide) (bv (- (bias P wide) 1) (exponent-bits P wide))))
  (value (ite (is-special P a) a (concat (negative a) (concat (bv (- (bias P a) 1) (exponent-bits P a)) (fraction P wide))))
         (ite (is-zero a) (bv 0 V) (ite (is-finite P a) (extract (- V 1) 0 (sign_extend V found)) unspecified))))

