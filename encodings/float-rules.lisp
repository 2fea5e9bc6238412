; The rules that float operations share: NaN payloads, denormal modes and nsz. The encoder applies
; them around the definition of each instruction.

; LangRef, "Behavior of Floating-Point NaN values". The sign and payload of a NaN result are
; nondeterministic. A run chooses arbitrary bits (`chosen`), and the result has their payload if the
; LangRef allows it. p and q are the precisions of an operand and of the result.

; The NaN a, converted to the format of `like`. It keeps its sign and the high bits of its fraction.
(define (as-nan p a q like)
  (bvor (infinity q like)
        (concat (negative a)
                (zero_extend (exponent-bits q like) (extract (+ p q -2) p (concat (fraction p a) (bv 0 q)))))))

; Whether a is a NaN whose payload, unchanged or quieted, is the chosen one.
(define (propagates-payload p a q chosen)
  (let ((moved (as-nan p a q chosen)))
    (and (is-nan p a)
         (or (= (fraction q chosen) (fraction q moved))
             (= (fraction q chosen) (fraction q (bvor moved (quiet-bit q chosen))))))))

; The chosen NaN if its payload is allowed, and otherwise the preferred NaN with the chosen sign.
(define (allowed-nan q chosen allowed)
  (ite (and allowed (not (is-0 (fraction q chosen))))
       (bvor chosen (infinity q chosen))
       (with-sign (negative chosen) (preferred-nan q chosen))))

(define (quieted q a) (bvor a (quiet-bit q a)))

; LangRef, "denormal-fp-math". A subnormal becomes +0, or a zero of the same sign.
(define (flushed p a keeps-sign) (ite (is-subnormal p a) (zero-like (and keeps-sign (negative a)) a) a))

; LangRef, "Fast-Math Flags". Under nsz, a zero takes the chosen sign.
(define (zero-signed sign a) (ite (is-zero a) (zero-like sign a) a))

; x86_fp80 stores the integer bit of its significand, so its operations work on the 79 other bits. As on the x87,
; a pseudo-denormal is read as a number, and any other encoding whose integer bit is wrong as a NaN.
(define (from-x87 a)
  (let ((high (extract 79 64 a)) (low (extract 62 0 a)))
    (ite (is-0 (extract 78 64 a))
      (concat (bvor high (zero_extend 15 (bit 63 a))) low)
      (ite (bit 63 a) (concat high low) (with-sign (negative a) (preferred-nan 64 (concat high low)))))))
(define (to-x87 a) (concat (extract 78 63 a) (concat (not (is-0 (exponent 64 a))) (fraction 64 a))))
