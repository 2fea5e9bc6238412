; Helpers for the other files. docs/architecture.md describes the language.

(define (bit i a) (extract i i a))
(define (negative a) (bit (- (width a) 1) a))

; Whether `wide` is the zero or sign extension of its low n bits.
(define (fits-unsigned n wide) (= wide (zero_extend (- (width wide) n) (extract (- n 1) 0 wide))))
(define (fits-signed n wide) (= wide (sign_extend (- (width wide) n) (extract (- n 1) 0 wide))))

(define (unsigned-add-overflows a b) (bvult (bvadd a b) a))
(define (unsigned-sub-overflows a b) (bvult a b))
(define (signed-add-overflows a b) (not (fits-signed (width a) (bvadd (sign_extend 1 a) (sign_extend 1 b)))))
(define (signed-sub-overflows a b) (not (fits-signed (width a) (bvsub (sign_extend 1 a) (sign_extend 1 b)))))
(define (unsigned-shl-overflows a b) (distinct (bvlshr (bvshl a b) b) a))
(define (signed-shl-overflows a b) (distinct (bvashr (bvshl a b) b) a))

; Whether a shift amount is at least the width, which makes the shift poison.
(define (too-far amount) (bvuge amount (bv (width amount) (width amount))))
