; LangRef, "Unary Operations", "Binary Operations" and "Standard C/C++ Library Intrinsics", on
; floats. P is the precision of the first operand.

(instruction fneg ((a W)) W (value (negated a)))
(instruction llvm.fabs ((a W)) W (value (absolute a)))
(instruction llvm.copysign ((a W) (b W)) W (value (with-sign (negative b) a)))

(instruction fadd ((a W) (b W)) W (value (fp.add P a b)))
(instruction fsub ((a W) (b W)) W (value (fp.add P a (negated b))))
(instruction fmul ((a W) (b W)) W (value (fp.mul P a b)))
(instruction fdiv ((a W) (b W)) W (value (fp.div P a b)))
(instruction frem ((a W) (b W)) W (value (fp.fmod P a b)))
(instruction llvm.sqrt ((a W)) W (value (fp.sqrt P a)))
(instruction llvm.canonicalize ((a W)) W (value a))
(instruction llvm.fma ((a W) (b W) (c W)) W (value (fp.fma P a b c)))

(instruction llvm.fmuladd ((a W) (b W) (c W)) W
  (choice fused)
  (value (ite fused (fp.fma P a b c) (fp.add P (fp.mul P a b) c))))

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

(instruction llvm.ldexp ((a W) (n V)) W
  (let wide (with-wider-exponent P a))
  (let bits (exponent-bits P wide))
  (let reach (bv (* 3 (+ (bias P a) 1)) (+ V bits)))
  (let steps (clamp (bvneg reach) reach (sign_extend bits n)))
  (let scaled (with-exponent P (bvadd (exponent P wide) (extract (- bits 1) 0 steps)) wide))
  (value (ite (is-special P a) a (fp.convert P scaled W P))))

(instruction llvm.frexp ((a W)) (W V)
  (choice unspecified V)
  (let wide (with-wider-exponent P a))
  (let found (bvsub (exponent P wide) (bv (- (bias P wide) 1) (exponent-bits P wide))))
  (value (ite (is-special P a) a (concat (negative a) (concat (bv (- (bias P a) 1) (exponent-bits P a)) (fraction P wide))))
         (ite (is-zero a) (bv 0 V) (ite (is-finite P a) (extract (- V 1) 0 (sign_extend V found)) unspecified))))

; The LangRef does not specify these results exactly, so each is an uninterpreted function: all that
; is known is that equal operands give equal results.
(instruction llvm.sin ((a W)) W (value (unknown sin P a)))
(instruction llvm.cos ((a W)) W (value (unknown cos P a)))
(instruction llvm.tan ((a W)) W (value (unknown tan P a)))
(instruction llvm.asin ((a W)) W (value (unknown asin P a)))
(instruction llvm.acos ((a W)) W (value (unknown acos P a)))
(instruction llvm.atan ((a W)) W (value (unknown atan P a)))
(instruction llvm.sinh ((a W)) W (value (unknown sinh P a)))
(instruction llvm.cosh ((a W)) W (value (unknown cosh P a)))
(instruction llvm.tanh ((a W)) W (value (unknown tanh P a)))
(instruction llvm.exp ((a W)) W (value (unknown exp P a)))
(instruction llvm.exp2 ((a W)) W (value (unknown exp2 P a)))
(instruction llvm.exp10 ((a W)) W (value (unknown exp10 P a)))
(instruction llvm.log ((a W)) W (value (unknown log P a)))
(instruction llvm.log2 ((a W)) W (value (unknown log2 P a)))
(instruction llvm.log10 ((a W)) W (value (unknown log10 P a)))
(instruction llvm.atan2 ((a W) (b W)) W (value (unknown atan2 P a b)))
(instruction llvm.pow ((a W) (b W)) W (value (unknown pow P a b)))
(instruction llvm.powi ((a W) (n V)) W (value (unknown powi P a n)))
