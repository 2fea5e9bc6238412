; Each float operator, rewritten so that bit-vector operations handle the signs, zeros, infinities
; and NaNs. The operator itself remains only as a "core", which is mostly applied to magnitudes.
; Many goals can then be proved while the cores are left uninterpreted.
;
; The tests prove each lemma equal to its operator, in two small formats. p and q are precisions.
; The helpers of encodings/common.lisp and encodings/float-classes.lisp are in scope.

(define (is-one p a) (= (absolute a) (float-one p a)))
(define (size-is-less a b) (bvult (magnitude a) (magnitude b)))

; Wherever its result is used, a core is not a NaN, and some are also finite or nonzero. These three
; leave the true value of such a core unchanged, and force an uninterpreted one into that range.
(define (a-number p core) (ite (is-finite p core) core (infinity p core)))
(define (a-finite-number p core) (ite (is-finite p core) core (bvnot (bvshl (quiet-bit p core) (bv 1 (width core))))))
(define (not-zero core) (ite (is-zero core) (bv 1 (width core)) core))

; Assembles a result from the condition that it is a NaN, its sign and its magnitude.
(define (result p is-nan sign size) (ite is-nan (preferred-nan p size) (with-sign sign size)))

(define (add p a b)
  (let ((opposed (distinct (negative a) (negative b)))
        (same-size (= (magnitude a) (magnitude b)))
        (large (ite (size-is-less a b) b a))
        (small (ite (size-is-less a b) a b))
        (core (not-zero (fp.add p (absolute large) (with-sign opposed small)))))
    (result p (or (unordered p a b) (and opposed same-size (is-infinite p a)))
      (ite same-size (and (negative a) (negative b)) (negative large))
      (ite (or (is-zero small) (is-infinite p large)) large
      (ite opposed (ite same-size (bv 0 (width a)) (a-finite-number p core))
                   (a-number p core))))))

(define (mul p a b)
  (result p (or (unordered p a b) (and (is-zero a) (is-infinite p b)) (and (is-infinite p a) (is-zero b)))
    (distinct (negative a) (negative b))
    (ite (or (is-zero a) (is-infinite p a) (is-one p b)) a
    (ite (or (is-zero b) (is-infinite p b) (is-one p a)) b
         (a-number p (fp.mul p (absolute a) (absolute b)))))))

(define (div p a b)
  (result p (or (unordered p a b) (and (is-zero a) (is-zero b)) (and (is-infinite p a) (is-infinite p b)))
    (distinct (negative a) (negative b))
    (ite (or (is-zero a) (is-infinite p a) (is-one p b)) a
    (ite (is-zero b) (infinity p a)
    (ite (is-infinite p b) (bv 0 (width a))
    (ite (= (magnitude a) (magnitude b)) (float-one p a)
         (a-number p (fp.div p (absolute a) (absolute b)))))))))

(define (fmod p a b)
  (result p (or (unordered p a b) (is-infinite p a) (is-zero b))
    (negative a)
    (ite (size-is-less a b) a
    (ite (= (magnitude a) (magnitude b)) (bv 0 (width a))
         (a-finite-number p (fp.fmod p (absolute a) (absolute b)))))))

(define (is-plain-factor p a) (or (is-zero a) (not (is-finite p a)) (is-one p a)))

(define (fma p a b c)
  (let ((sign (distinct (negative a) (negative b)))
        (opposed (distinct sign (negative c)))
        (core (fp.fma p (absolute a) (absolute b) (with-sign opposed c))))
    (ite (or (is-plain-factor p a) (is-plain-factor p b)) (add p (mul p a b) c)
    (ite (is-zero c) (mul p a b)
         (result p (is-nan p c)
           (ite (and opposed (is-finite p c)) (negative (fp.fma p (absolute a) (with-sign sign b) c)) (negative c))
           (ite (is-finite p c) (a-number p core) c))))))

(define (sqrt p a)
  (result p (or (is-nan p a) (and (negative a) (not (is-zero a))))
    (negative a)
    (ite (or (is-zero a) (is-infinite p a)) a (not-zero (a-finite-number p (fp.sqrt p (absolute a)))))))

; The cores of round, convert and from-signed are built in lemmas.rs.
(define (round p a core)
  (result p (is-nan p a) (negative a) (ite (or (is-zero a) (is-infinite p a)) a (a-finite-number p core))))

(define (convert p a q core is-exact)
  (result q (is-nan p a) (negative a)
    (ite (is-zero a) (bv 0 (width core))
    (ite (is-infinite p a) (infinity q core)
    (ite is-exact (not-zero (a-finite-number q core)) (a-number q core))))))

(define (from-signed a q core is-finite)
  (with-sign (negative a)
    (ite (is-0 a) (bv 0 (width core)) (not-zero (ite is-finite (a-finite-number q core) (a-number q core))))))

(define (with-nan p a bits) (ite (and (is-nan p a) (is-nan p bits)) bits a))
