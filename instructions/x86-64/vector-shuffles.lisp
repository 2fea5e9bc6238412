; Intel's manual, volume 2: shuffles, blends, packs and unpacks. Most work within each half of 128 bits.

; The `i`th group of `w` bits of the immediate.
(define (selector i w) (& (>> imm (* i w)) (- (<< 1 w) 1)))
(define (shuffle-four x w) (lanes 4 i (lane x (selector i 2) w)))

(instruction pshufd (set 0 (lanes (halves) h (shuffle-four (half (operand 1) h) 32))))
(define (shuffle-words i)
  (set 0 (lanes (halves) h (let x (half (operand 1) h)) (insert x (shuffle-four (lane x i 64) 16) (* 64 i)))))
(instruction pshuflw (shuffle-words 0))
(instruction pshufhw (shuffle-words 1))
(instruction (vpermq vpermpd) (set 0 (shuffle-four (operand 1) 64)))
(instruction shufps
  (set 0 (lanes (halves) h (lanes 4 i (lane (half (if (< i 2) (first) (second)) h) (selector i 2) 32)))))
(instruction shufpd
  (set 0 (lanes (/ (size 0) 64) i (lane (if (& i 1) (second) (first)) (+ (& i -2) (selector i 1)) 64))))
(instruction vpermilps
  (set 0 (lanes (/ (size 0) 32) i
    (let index (if (= (size 2) 8) (bits 2 (selector (% i 4) 2)) (slice (operand 2) (* 32 i) 2)))
    (look-up (half (operand 1) (/ i 4)) index 32 (bits 32 0)))))
(instruction vpermilpd
  (set 0 (lanes (/ (size 0) 64) i
    (let index (if (= (size 2) 8) (bits 1 (selector i 1)) (bit (operand 2) (+ 1 (* 64 i)))))
    (look-up (half (operand 1) (/ i 2)) index 64 (bits 64 0)))))
(instruction (vpermd vpermps) (set 0 (lanes 8 i (look-up (operand 2) (slice (operand 1) (* 32 i) 3) 32 (bits 32 0)))))
(instruction (vperm2i128 vperm2f128)
  (let both (concat (operand 1) (operand 2)))
  (set 0 (lanes 2 h (if (& (selector h 4) 8) (bits 128 0) (half both (& (selector h 4) 3))))))
(instruction pshufb
  (set 0 (lanes (/ (size 0) 8) i
    (let index (lane (second) i 8))
    (ite (top index) 0 (look-up (half (first) (/ i 16)) (zext index 4) 8 (bits 8 0))))))

(define (bytes-from x start) (slice (concat x (bits 128 0)) (* 8 (min start (/ (width x) 8))) 128))
(instruction palignr (set 0 (lanes (halves) h (bytes-from (concat (half (second) h) (half (first) h)) imm))))
(instruction psrldq (set 0 (lanes (halves) h (bytes-from (half (first) h) imm))))
(instruction pslldq (set 0 (lanes (halves) h (bytes-from (concat (bits 128 0) (half (first) h)) (- 16 (min imm 16))))))

(define (unpack high w)
  (set 0 (lanes (halves) h (interleave (lane (first) (+ h h high) 64) (lane (second) (+ h h high) 64) w))))
(instruction punpcklbw (unpack 0 8))
(instruction punpcklwd (unpack 0 16))
(instruction (punpckldq unpcklps) (unpack 0 32))
(instruction (punpcklqdq unpcklpd) (unpack 0 64))
(instruction punpckhbw (unpack 1 8))
(instruction punpckhwd (unpack 1 16))
(instruction (punpckhdq unpckhps) (unpack 1 32))
(instruction (punpckhqdq unpckhpd) (unpack 1 64))

(define (pack op w) (set 0 (lanes (halves) h (map1 op (concat (half (first) h) (half (second) h)) w))))
(instruction packsswb (pack saturate-signed 16))
(instruction packssdw (pack saturate-signed 32))
(instruction packuswb (pack saturate-to-unsigned 16))
(instruction packusdw (pack saturate-to-unsigned 32))

(define (blend w) (set 0 (lanes (/ (size 0) w) i (lane (if (selector (% i 8) 1) (second) (first)) i w))))
(instruction pblendw (blend 16))
(instruction (blendps vpblendd) (blend 32))
(instruction blendpd (blend 64))
(define (blend-by-signs w)
  (let mask (if vex (operand 3) (vector 0)))
  (set 0 (lanes (/ (size 0) w) i (ite (top (lane mask i w)) (lane (second) i w) (lane (first) i w)))))
(instruction pblendvb (blend-by-signs 8))
(instruction blendvps (blend-by-signs 32))
(instruction blendvpd (blend-by-signs 64))
