; The sign, class and order of floats, in bit-vector operations. p is the precision, which includes
; the implicit bit. LangRef, "Floating-Point Types" and "llvm.is.fpclass".

(define (exponent-bits p a) (- (width a) p))
(define (bias p a) (- (power (- (exponent-bits p a) 1)) 1))
(define (magnitude a) (extract (- (width a) 2) 0 a))
(define (exponent p a) (extract (- (width a) 2) (- p 1) a))
(define (fraction p a) (extract (- p 2) 0 a))
(define (is-0 a) (= a (bv 0 (width a))))
(define (is-all-1 a) (= a (bv -1 (width a))))

(define (sign-mask a) (concat true (bv 0 (- (width a) 1))))
(define (negated a) (bvxor a (sign-mask a)))
(define (absolute a) (bvand a (bvnot (sign-mask a))))
(define (with-sign sign a) (concat sign (magnitude a)))
(define (zero-like sign a) (concat sign (bv 0 (- (width a) 1))))

; Constants in the same format as a.
(define (infinity p a) (concat false (concat (bv -1 (exponent-bits p a)) (bv 0 (- p 1)))))
(define (quiet-bit p a) (bvshl (bv 1 (width a)) (bv (- p 2) (width a))))
(define (preferred-nan p a) (bvor (infinity p a) (quiet-bit p a)))
(define (float-one p a) (concat (bv (bias p a) (+ (exponent-bits p a) 1)) (bv 0 (- p 1))))

(define (is-finite p a) (not (is-all-1 (exponent p a))))
(define (is-nan p a) (and (not (is-finite p a)) (not (is-0 (fraction p a)))))
(define (is-signalling p a) (and (is-nan p a) (not (bit (- p 2) a))))
(define (is-infinite p a) (and (not (is-finite p a)) (is-0 (fraction p a))))
(define (is-zero a) (is-0 (magnitude a)))
(define (is-subnormal p a) (and (is-0 (exponent p a)) (not (is-zero a))))

; `classes` is the test mask of llvm.is.fpclass.
(define (in-classes p a classes)
  (let ((sign (negative a)))
    (ite (is-nan p a) (ite (bit (- p 2) a) (bit 1 classes) (bit 0 classes))
    (ite (is-infinite p a) (ite sign (bit 2 classes) (bit 9 classes))
    (ite (is-zero a) (ite sign (bit 5 classes) (bit 6 classes))
    (ite (is-subnormal p a) (ite sign (bit 4 classes) (bit 7 classes))
                            (ite sign (bit 3 classes) (bit 8 classes))))))))

; `equal`, `precedes` and `less` assume that neither operand is a NaN. Only `precedes` orders -0
; before +0.
(define (unordered p a b) (or (is-nan p a) (is-nan p b)))
(define (equal a b) (or (= a b) (and (is-zero a) (is-zero b))))
(define (precedes a b)
  (ite (negative a)
       (or (not (negative b)) (bvult (magnitude b) (magnitude a)))
       (and (not (negative b)) (bvult (magnitude a) (magnitude b)))))
(define (less a b) (and (precedes a b) (not (and (is-zero a) (is-zero b)))))
