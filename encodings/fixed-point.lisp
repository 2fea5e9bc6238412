; LangRef, "Fixed Point Arithmetic Intrinsics".
;
; The helpers compute on signed numbers of 2W + 2 bits, in which nothing overflows. The LangRef
; leaves open how an inexact result is rounded, so the choice `up` decides it.
;
; Overflow is undefined behaviour, and a poison operand may stand for any value. So overflow is
; tested with a poison operand at its least and at its greatest value, and with both roundings.

(define (signed a) (sign_extend (+ (width a) 2) a))
(define (unsigned a) (zero_extend (+ (width a) 2) a))
(define (plus-one-if condition a) (bvadd a (zero_extend (- (width a) 1) condition)))

(define (product a b scale up)
  (let ((exact (bvmul a b))
        (amount (bv (number scale) (width a)))
        (down (bvashr exact amount)))
    (plus-one-if (and up (distinct (bvshl down amount) exact)) down)))

(define (quotient a b scale up)
  (let ((scaled (bvshl a (bv (number scale) (width a))))
        (inexact (distinct (bvsrem scaled b) (bv 0 (width a))))
        (below-zero (distinct (negative a) (negative b)))
        (down (bvsub (bvsdiv scaled b) (zero_extend (- (width a) 1) (and inexact below-zero)))))
    (plus-one-if (and up inexact) down)))

(define (product-outside least greatest a b scale)
  (or (bvslt (product a b scale false) least) (bvsgt (product a b scale true) greatest)))

(define (quotient-outside least greatest a b scale)
  (or (bvslt (quotient a b scale false) least) (bvsgt (quotient a b scale true) greatest)))

(define (clamp least greatest a) (ite (bvslt a least) least (ite (bvsgt a greatest) greatest a)))

(instruction llvm.smul.fix ((a W) (b W) (scale 32)) W
  (choice up)
  (let a-low (signed (ite (poison a) smin a)))
  (let a-high (signed (ite (poison a) smax a)))
  (let b-low (signed (ite (poison b) smin b)))
  (let b-high (signed (ite (poison b) smax b)))
  (value (extract (- W 1) 0 (product (signed a) (signed b) scale up)))
  (ub overflow (or (product-outside (signed smin) (signed smax) a-low b-low scale)
                   (product-outside (signed smin) (signed smax) a-low b-high scale)
                   (product-outside (signed smin) (signed smax) a-high b-low scale)
                   (product-outside (signed smin) (signed smax) a-high b-high scale))))

(instruction llvm.umul.fix ((a W) (b W) (scale 32)) W
  (choice up)
  (let a-high (unsigned (ite (poison a) ones a)))
  (let b-high (unsigned (ite (poison b) ones b)))
  (value (extract (- W 1) 0 (product (unsigned a) (unsigned b) scale up)))
  (ub overflow (product-outside (unsigned zero) (unsigned ones) a-high b-high scale)))

(instruction llvm.smul.fix.sat ((a W) (b W) (scale 32)) W
  (choice up)
  (value (extract (- W 1) 0 (clamp (signed smin) (signed smax) (product (signed a) (signed b) scale up)))))

(instruction llvm.umul.fix.sat ((a W) (b W) (scale 32)) W
  (choice up)
  (value (extract (- W 1) 0 (clamp (unsigned zero) (unsigned ones) (product (unsigned a) (unsigned b) scale up)))))

(instruction llvm.sdiv.fix ((a W) (b W) (scale 32)) W
  (choice up)
  (let a-low (signed (ite (poison a) smin a)))
  (let a-high (signed (ite (poison a) smax a)))
  (value (extract (- W 1) 0 (quotient (signed a) (signed b) scale up)))
  (ub divisor-is-poison (poison b))
  (ub division-by-zero (= b zero))
  (ub overflow (or (quotient-outside (signed smin) (signed smax) a-low (signed b) scale)
                   (quotient-outside (signed smin) (signed smax) a-high (signed b) scale))))

(instruction llvm.udiv.fix ((a W) (b W) (scale 32)) W
  (choice up)
  (let a-high (unsigned (ite (poison a) ones a)))
  (value (extract (- W 1) 0 (quotient (unsigned a) (unsigned b) scale up)))
  (ub divisor-is-poison (poison b))
  (ub division-by-zero (= b zero))
  (ub overflow (quotient-outside (unsigned zero) (unsigned ones) a-high (unsigned b) scale)))

(instruction llvm.sdiv.fix.sat ((a W) (b W) (scale 32)) W
  (choice up)
  (value (extract (- W 1) 0 (clamp (signed smin) (signed smax) (quotient (signed a) (signed b) scale up))))
  (ub divisor-is-poison (poison b))
  (ub division-by-zero (= b zero)))

(instruction llvm.udiv.fix.sat ((a W) (b W) (scale 32)) W
  (choice up)
  (value (extract (- W 1) 0 (clamp (unsigned zero) (unsigned ones) (quotient (unsigned a) (unsigned b) scale up))))
  (ub divisor-is-poison (poison b))
  (ub division-by-zero (= b zero)))
