; (rule NAME PATTERN RESULT (when CONDITION...) (example TERM) (near-miss TERM))
;
; In a pattern, c, d and e match constants, p and q match one-bit terms, and any other letter
; matches anything. W is the width of the pattern's last operand. The operands of a commutative
; operator match in either order.
;
; The first rule that matches is applied, provided that each condition simplifies to true and the
; result can be built: (extract h l a) cannot if the range lies outside a.
;
; The tests prove every rule at four widths, and check that it fires on its example (by default, the
; pattern itself) and not on its near miss. There is no rule for what the normal forms and known
; bits already do, such as (bvand a a) and (bvadd a zero).

; Selects

(rule ite-not (ite (not p) a b) (ite p b a)
  (near-miss (ite p a b)))
(rule ite-again-in-then (ite p (ite p a b) x) (ite p a x)
  (near-miss (ite p (ite q a b) x)))
(rule ite-again-in-else (ite p x (ite p a b)) (ite p x b)
  (near-miss (ite p x (ite q a b))))
(rule ite-then-true (ite p true q) (or p q)
  (near-miss (ite p ones (zero_extend 0 a))))
(rule ite-then-false (ite p false q) (and (not p) q)
  (near-miss (ite p zero a)))
(rule ite-else-true (ite p q true) (or (not p) q)
  (near-miss (ite p a ones)))
(rule ite-else-false (ite p q false) (and p q)
  (near-miss (ite p a zero)))
(rule ite-of-equals (ite (= a b) a b) b
  (near-miss (ite (= a b) a x)))

; Comparison

(rule equal-bits (= p q) (not (bvxor p q))
  (near-miss (= a b)))
(rule equal-choice-of-constants (= (ite p c d) e) (ite p (= c e) (= d e))
  (example (= (ite p one (bv 2 W)) one))
  (near-miss (= (ite p a one) one)))
(rule equal-zero-extended (= (zero_extend k a) (zero_extend k b)) (= a b)
  (near-miss (= (zero_extend k a) (sign_extend k b))))
(rule equal-sign-extended (= (sign_extend k a) (sign_extend k b)) (= a b)
  (near-miss (= (zero_extend k a) (sign_extend k b))))
(rule equal-xor-zero (= (bvxor a b) zero) (= a b)
  (near-miss (= (bvxor a b) one)))
(rule less-than-itself (bvult a a) false
  (near-miss (bvult a b)))
(rule less-than-one (bvult a one) (= a zero)
  (near-miss (bvult a (bv 2 W))))
(rule above-zero (bvult zero a) (distinct a zero)
  (near-miss (bvult one a)))
(rule less-zero-extended (bvult (zero_extend k a) (zero_extend k b)) (bvult a b)
  (near-miss (bvult (zero_extend k a) (sign_extend k b))))
(rule less-inverted (bvult (bvnot a) (bvnot b)) (bvult b a)
  (near-miss (bvult (bvnot a) b)))
(rule at-most-constant (bvult c a) (not (bvult a (bvadd c one)))
  (when (distinct c ones))
  (near-miss (bvult a c)))
(rule signed-less-than-itself (bvslt a a) false
  (near-miss (bvslt a b)))
(rule signed-below-zero (bvslt a zero) (extract (- W 1) (- W 1) a)
  (near-miss (bvslt a one)))
(rule signed-less-sign-extended (bvslt (sign_extend k a) (sign_extend k b)) (bvslt a b)
  (near-miss (bvslt (zero_extend k a) (sign_extend k b))))
(rule signed-less-inverted (bvslt (bvnot a) (bvnot b)) (bvslt b a)
  (near-miss (bvslt (bvnot a) b)))
(rule signed-at-most-constant (bvslt c a) (not (bvslt a (bvadd c one)))
  (when (distinct c smax))
  (near-miss (bvslt a c)))

; Shifts and casts

(rule shift-right-by-zero (bvlshr a zero) a
  (near-miss (bvlshr a one)))
(rule signed-shift-right-by-zero (bvashr a zero) a
  (near-miss (bvashr a one)))
(rule zero-extend-twice (zero_extend k (zero_extend j a)) (zero_extend (+ k j) a)
  (near-miss (zero_extend k (sign_extend j a))))
(rule sign-extend-twice (sign_extend k (sign_extend j a)) (sign_extend (+ k j) a)
  (near-miss (zero_extend k (sign_extend j a))))
(rule sign-extend-natural (sign_extend k a) (zero_extend k a)
  (when (< 0 (spare-bits a)))
  (example (sign_extend k (bvlshr a one)))
  (near-miss (sign_extend k (bvashr a one))))
(rule extract-twice (extract h l (extract i j a)) (extract (+ h j) (+ l j) a)
  (example (extract 2 1 (extract 5 2 a)))
  (near-miss (extract 2 1 a)))
(rule extract-under-zero-extension (extract h l (zero_extend k a)) (extract h l a)
  (example (extract 7 1 (zero_extend k a)))
  (near-miss (extract 8 1 (zero_extend k a))))
(rule extract-under-sign-extension (extract h l (sign_extend k a)) (extract h l a)
  (example (extract 7 1 (sign_extend k a)))
  (near-miss (extract 8 1 (sign_extend k a))))
(rule shorten-zero-extension (extract h 0 (zero_extend k a)) (zero_extend (- (+ h 1) (width a)) a)
  (example (extract 8 0 (zero_extend k a)))
  (near-miss (extract 8 1 (zero_extend k a))))
(rule shorten-sign-extension (extract h 0 (sign_extend k a)) (sign_extend (- (+ h 1) (width a)) a)
  (example (extract 8 0 (sign_extend k a)))
  (near-miss (extract 8 1 (sign_extend k a))))
(rule extract-low-part (extract h l (concat a b)) (extract h l b)
  (example (extract 7 1 (concat a b)))
  (near-miss (extract 8 1 (concat a b))))
(rule extract-high-part (extract h l (concat a b)) (extract (- h (width b)) (- l (width b)) a)
  (example (extract 9 8 (concat a b)))
  (near-miss (extract 9 7 (concat a b))))
(rule truncate-product (extract h 0 (bvmul a b)) (bvmul (extract h 0 a) (extract h 0 b))
  (near-miss (extract 3 1 (bvmul a b))))
(rule truncate-sum (extract h 0 (bvadd a b)) (bvadd (extract h 0 a) (extract h 0 b))
  (near-miss (extract 3 1 (bvadd a b))))
(rule truncate-difference (extract h 0 (bvsub a b)) (bvsub (extract h 0 a) (extract h 0 b))
  (near-miss (extract 3 1 (bvsub a b))))

; Products and quotients

(rule product-of-bits (bvmul p q) (and p q)
  (near-miss (bvmul a b)))
(rule overflow-by-constant (bvumulo a c) (bvugt a (bvudiv ones c))
  (near-miss (bvumulo a b)))
(rule signed-overflow-by-positive (bvsmulo a c) (or (bvslt a (bvsdiv smin c)) (bvsgt a (bvsdiv smax c)))
  (when (bvsgt c zero))
  (near-miss (bvsmulo a (bv -3 W))))
(rule signed-overflow-by-negative (bvsmulo a c) (or (bvslt a (bvsdiv smax c)) (bvsgt a (bvsdiv smin c)))
  (when (bvslt c ones))
  (example (bvsmulo a (bv -3 W)))
  (near-miss (bvsmulo a ones)))
(rule signed-overflow-by-minus-one (bvsmulo a ones) (= a smin)
  (near-miss (bvsmulo a (bv -2 W))))
(rule divide-by-power-of-two (bvudiv a c) (bvlshr a (bv (log2 c) W))
  (example (bvudiv a (bv 4 W)))
  (near-miss (bvudiv a (bv 6 W))))
(rule remainder-by-power-of-two (bvurem a c) (bvand a (bvsub c one))
  (when (= (bvand c (bvsub c one)) zero))
  (example (bvurem a (bv 4 W)))
  (near-miss (bvurem a (bv 6 W))))
(rule signed-divide-naturals (bvsdiv a b) (bvudiv a b)
  (when (< 0 (spare-bits a)) (< 0 (spare-bits b)))
  (example (bvsdiv (bvlshr a one) (bvlshr b one)))
  (near-miss (bvsdiv (bvlshr a one) b)))
(rule signed-remainder-of-naturals (bvsrem a b) (bvurem a b)
  (when (< 0 (spare-bits a)) (< 0 (spare-bits b)))
  (example (bvsrem (bvlshr a one) (bvlshr b one)))
  (near-miss (bvsrem (bvlshr a one) b)))
