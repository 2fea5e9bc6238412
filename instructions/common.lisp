; Helpers for both processors. docs/machine-code.md describes the language.

; The flags. Overflow is not kept: it is `sign` xor `less`.
(define carry 0)
(define zero 1)
(define sign 2)
(define less 3)
(define parity 4)
(define (overflow-flag) (xor (flag less) (flag sign)))

(define (bit x i) (slice x i 1))
(define (top x) (bit x (- (width x) 1)))
(define (lane x i w) (slice x (* i w) w))
(define (above x low) (slice x low (- (width x) low)))
(define (neg x) (sub 0 x))
(define (identity x) x)
(define (ule a b) (not (ult b a)))
(define (sle a b) (not (slt b a)))
(define (and-not a b) (and a (not b)))
(define (extend x w signed) (if signed (sext x w) (zext x w)))
(define (least w) (bits w (<< 1 (- w 1))))
(define (greatest w) (bits w (- (<< 1 (- w 1)) 1)))
(define (rotate-right x n) (if (same? n (sub n n)) x (fshr x x n)))
; The field of `w` bits of an encoding, read as signed.
(define (signed-field n w) (- n (* (>> n (- w 1)) (<< 1 w))))

; `x` with `part` in the place of its bits from `low` on.
(define (insert x part low)
  (let end (+ low (width part)))
  (let lower (if low (concat (slice x 0 low) part) part))
  (if (< end (width x)) (concat lower (above x end)) lower))

(define (map1 op x w) (lanes (/ (width x) w) i (op (lane x i w))))
(define (map2 op a b w) (lanes (/ (width a) w) i (op (lane a i w) (lane b i w))))
(define (splat x total) (lanes (/ total (width x)) i x))
; `op` of each two neighbours.
(define (pairwise op x w) (lanes (/ (width x) w 2) i (op (lane x (* 2 i) w) (lane x (+ 1 (* 2 i)) w))))
(define (interleave a b w) (lanes (/ (width a) w) i (concat (lane a i w) (lane b i w))))
; The lane of `table` that the bits `index` choose, or `otherwise`.
(define (look-up table index w otherwise)
  (let size (/ (width table) w))
  (if (constant? index)
    (if (< (number index) size) (lane table (number index) w) otherwise)
    (fold size i found otherwise (ite (eq index i) (lane table i w) found))))

(define (mask-of condition like) (sext condition (width like)))
(define (mask-eq a b) (mask-of (eq a b) a))
(define (mask-sgt a b) (mask-of (slt b a) a))
(define (absolute x) (ite (top x) (neg x) x))
(define (wide op a b signed) (op (extend a (* 2 (width a)) signed) (extend b (* 2 (width a)) signed)))
(define (high-product a b signed) (above (wide mul a b signed) (width a)))
(define (average a b signed) (slice (add (wide add a b signed) 1) 1 (width a)))
(define (distance a b signed) (if signed (sub (smax a b) (smin a b)) (sub (umax a b) (umin a b))))
; Narrowing to half the width: from signed to signed, from signed to unsigned, and unsigned.
(define (saturate-signed x)
  (let w (/ (width x) 2))
  (zext (smin (smax x (sext (least w) (width x))) (zext (greatest w) (width x))) w))
(define (saturate-unsigned x) (zext (umin x (- (<< 1 (/ (width x) 2)) 1)) (/ (width x) 2)))
(define (saturate-to-unsigned x) (zext (smin (smax x 0) (- (<< 1 (/ (width x) 2)) 1)) (/ (width x) 2)))

; Whether the exact sum of two signed numbers is negative.
(define (sum-is-negative a b)
  (let sum (add a b))
  (if (& (constant? b) (! (same? b (least (width b)))))
    (slt a (neg b))
    (xor (top sum) (top (and (xor a sum) (xor b sum))))))
; a + b + c for a bit c, with its carry and whether its exact value is negative.
(define (sum3 a b c) (add (add a b) (zext c (width a))))
(define (carry3 a b c) (or (ult (add a b) a) (and c (eq (add a b) -1))))
(define (less3 a b c) (let sum (sum3 a b c)) (xor (top sum) (top (and (xor a sum) (xor b sum)))))

; Floats. A comparison is the sum of the outcomes for which it holds.
(define equal 1)
(define greater 2)
(define smaller 4)
(define unordered 8)
(define (float-negate x) (xor x (least (width x))))
(define (float-absolute x) (and x (greatest (width x))))
(define (float-convert x w) (if (< (width x) w) (convert fpext x w) (convert fptrunc x w)))
(define (power-of-two exponent w)
  (if (= w 32) (bits 32 (<< (+ 127 exponent) 23)) (bits 64 (<< (+ 1023 exponent) 52))))
