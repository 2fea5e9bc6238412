; LangRef, "Standard C/C++ Library Intrinsics", whose values are those of the C library. Each is an uninterpreted
; function, but for what C's Annex F specifies and for the identities by which LLVM folds the library's functions.

(define (power-of-two p a n) (concat (bv (+ (bias p a) n) (+ (exponent-bits p a) 1)) (bv 0 (- p 1))))
(define (exceeds-one p a) (bvult (float-one p a) (absolute a)))
(define (nan-if p condition a) (ite condition (preferred-nan p a) a))

; `value` is that of the function at |a|.
(define (odd p a value)
  (ite (or (is-nan p a) (is-zero a)) a (ite (negative a) (negated value) value)))
(define (even p a value) (ite (is-nan p a) a (ite (is-zero a) (float-one p a) value)))

(instruction llvm.sin ((a W)) W (value (nan-if P (is-infinite P a) (odd P a (unknown sin P (absolute a))))))
(instruction llvm.tan ((a W)) W (value (nan-if P (is-infinite P a) (odd P a (unknown tan P (absolute a))))))
(instruction llvm.cos ((a W)) W (value (nan-if P (is-infinite P a) (even P a (unknown cos P (absolute a))))))
(instruction llvm.asin ((a W)) W (value (nan-if P (exceeds-one P a) (odd P a (unknown asin P (absolute a))))))
(instruction llvm.acos ((a W)) W (value (nan-if P (exceeds-one P a) (unknown acos P a))))
(instruction llvm.atan ((a W)) W (value (odd P a (unknown atan P (absolute a)))))
(instruction llvm.sinh ((a W)) W (value (odd P a (unknown sinh P (absolute a)))))
(instruction llvm.cosh ((a W)) W (value (even P a (unknown cosh P (absolute a)))))
(instruction llvm.tanh ((a W)) W (value (odd P a (unknown tanh P (absolute a)))))
(instruction llvm.atan2 ((a W) (b W)) W (value (nan-if P (unordered P a b) (unknown atan2 P a b))))

(define (exponential p a value)
  (ite (is-nan p a) a
    (ite (is-zero a) (float-one p a)
      (ite (is-infinite p a) (ite (negative a) (zero-like false a) a) value))))

(define (ten p a) (bvor (power-of-two p a 3) (bvlshr (quiet-bit p a) (bv 1 (width a)))))

; An exponential agrees with `pow` where that is a square root.
(define (or-root p a exponent base otherwise) (ite (= a exponent) (fp.sqrt p base) otherwise))

; At an integer, 2^a is exact. Past 2^17 it is 0 or infinite in every format.
(define (exp2-of p a)
  (exponential p a
    (ite (equal a (fp.roundToIntegral RTZ p a))
      (scaled p (float-one p a) (ite (below-power p a 17) (to-signed p a 19) (concat (negative a) (concat true (bv 0 17)))))
      (or-root p a (power-of-two p a -1) (power-of-two p a 1)
        (or-root p a (negated (power-of-two p a -1)) (power-of-two p a -1) (unknown exp2 p a))))))
(define (exp10-of p a)
  (exponential p a
    (ite (= a (float-one p a)) (ten p a)
      (ite (= a (power-of-two p a 1)) (fp.mul p (ten p a) (ten p a))
        (ite (= a (negated (float-one p a))) (fp.div p (float-one p a) (ten p a))
          (or-root p a (power-of-two p a -1) (ten p a) (unknown exp10 p a)))))))

(instruction llvm.exp ((a W)) W (value (exponential P a (unknown exp P a))))
(instruction llvm.exp2 ((a W)) W (value (exp2-of P a)))
(instruction llvm.exp10 ((a W)) W (value (exp10-of P a)))

(define (logarithm p a value)
  (ite (is-zero a) (negated (infinity p a))
    (nan-if p (or (is-nan p a) (negative a))
      (ite (is-infinite p a) a (ite (= a (float-one p a)) (zero-like false a) value)))))

(instruction llvm.log ((a W)) W (value (logarithm P a (unknown log P a))))
(instruction llvm.log2 ((a W)) W (value (logarithm P a (unknown log2 P a))))
(instruction llvm.log10 ((a W)) W (value (logarithm P a (unknown log10 P a))))

; `otherwise`, unless the base is 2^n. The product is exact, because n is a power of two.
(define (with-base p a b n factor otherwise)
  (ite (= a (power-of-two p a n)) (exp2-of p (fp.mul p b factor)) otherwise))

(instruction llvm.pow ((a W) (b W)) W
  (let one (float-one P a))
  (let two (power-of-two P a 1))
  (let by-base
    (ite (= a (ten P a)) (exp10-of P b)
      (with-base P a b 1 one (with-base P a b -1 (negated one)
        (with-base P a b 2 two (with-base P a b -2 (negated two)
          (with-base P a b 4 (power-of-two P a 2) (with-base P a b 8 (power-of-two P a 3)
            (unknown pow P a b)))))))))
  (let root (ite (is-infinite P a) (absolute a) (absolute (fp.sqrt P a))))
  (value
    (ite (or (is-zero b) (= a one)) one
      (nan-if P (unordered P a b)
        (ite (= b one) a
          (ite (= b two) (fp.mul P a a)
            (ite (= b (negated one)) (fp.div P one a)
              (ite (= b (power-of-two P a -1)) root by-base))))))))

; The order of the multiplications is not specified, so only these powers have one value.
(instruction llvm.powi ((a W) (n V)) W
  (let wide (sign_extend 2 n))
  (value
    (ite (is-0 n) (float-one P a)
      (nan-if P (is-nan P a)
        (ite (= wide (bv 1 (+ V 2))) a
          (ite (= wide (bv 2 (+ V 2))) (fp.mul P a a)
            (ite (is-all-1 n) (fp.div P (float-one P a) a) (unknown powi P a n))))))))
