; What every operation on floats obeys. `encode/floats.rs` puts these around each definition.

; LangRef, "Behavior of Floating-Point NaN values". A run wishes for a NaN, and gets it if that is allowed.

; The sign and the fraction of a, as a NaN of the format of `like`, whose precision is q.
(define (as-nan p a q like)
  (bvor (infinity q like)
        (concat (negative a)
                (zero_extend (exponent-bits q like) (extract (+ p q -2) p (concat (fraction p a) (bv 0 q)))))))

(define (hands-on p a q wish)
  (let ((moved (as-nan p a q wish)))
    (and (is-nan p a)
         (or (= (fraction q wish) (fraction q moved))
             (= (fraction q wish) (fraction q (bvor moved (quiet-bit q wish))))))))

(define (granted q wish allowed)
  (ite (and allowed (not (is-0 (fraction q wish))))
       (bvor wish (infinity q wish))
       (with-sign (negative wish) (preferred-nan q wish))))

(define (quieted q a) (bvor a (quiet-bit q a)))

; LangRef, "denormal-fp-math".
(define (flushed p a keeps-sign) (ite (is-subnormal p a) (zero-like (and keeps-sign (negative a)) a) a))

; LangRef, "Fast-Math Flags": nsz.
(define (zero-signed sign a) (ite (is-zero a) (zero-like sign a) a))
