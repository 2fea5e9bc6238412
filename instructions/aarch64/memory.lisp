; Arm's manual, C4.1: "Loads and Stores". Exclusive, ordered and atomic accesses are not lifted, and
; neither is a form that the manual calls unpredictable.

(define (v n w) (zext (vector n) w))

; One register. `scale` is the logarithm of its size in bytes.
(define scale (if V (+ size (* 4 (>> opc 1))) size))
(define (access-one address)
  (let w (<< 8 scale))
  (if V
    (do (require (<= scale 4)) (if (& opc 1) (set-vector Rt (load address w)) (store address (v Rt w))))
    (pick opc
      (store address (x Rt w))
      (set-x Rt (load address w))
      (do (require (< size 3)) (set-x Rt (sext (load address w) 64)))
      (do (require (< size 2)) (set-x Rt (sext (load address w) 32))))))
(define (may-write-back other) (require (| V (!= Rn other) (= Rn 31))))

(instruction prfm (encoding %1111100110 imm12:12 Rn:5 Rt:5) (low12 3 (* 8 imm12)))
(instruction prfum (encoding %11111000100 imm9:9 %00 Rn:5 Rt:5) (do))
(instruction prfm-register (encoding %11111000101 Rm:5 option2 %1 option0 S %10 Rn:5 Rt:5) (do))
(instruction ldr-unsigned (encoding size:2 %111 V %01 opc:2 imm12:12 Rn:5 Rt:5)
  (access-one (add (general Rn) (low12 scale (<< imm12 scale)))))
(instruction ldr-register (encoding size:2 %111 V %00 opc:2 %1 Rm:5 option:3 S %10 Rn:5 Rt:5)
  (require (& option 2))
  (access-one (add (general Rn) (extended Rm option (* S scale) 64))))
(class signed-offset size:2 %111 V %00 opc:2 %0 imm9:9 mode:2 Rn:5 Rt:5)
(define (moved-base) (add (general Rn) (signed-field imm9 9)))
(instruction ldur (signed-offset mode 0) (access-one (moved-base)))
(instruction ldr-post-index (signed-offset mode 1)
  (may-write-back Rt)
  (access-one (general Rn))
  (set-general Rn (moved-base)))
(instruction ldr-pre-index (signed-offset mode 3)
  (may-write-back Rt)
  (set-general Rn (moved-base))
  (access-one (general Rn)))
(instruction ldr-literal (encoding opc:2 %011 V %00 imm19:19 Rt:5)
  (require (< opc 3))
  (let value (load (target imm19 19) (if V (<< 32 opc) (<< 32 (& opc 1)))))
  (if V (set-vector Rt value) (set-x Rt (if (= opc 2) (sext value 64) value))))

; The modes are non-temporal, post-index, offset and pre-index.
(instruction ldp (encoding opc:2 %101 V %0 mode:2 L imm7:7 Rt2:5 Rn:5 Rt:5)
  (require (< opc 3) (| V (!= opc 1) (& L (< 0 mode))) (| (! L) (!= Rt Rt2)))
  (if (& mode 1) (do (may-write-back Rt) (may-write-back Rt2)))
  (let w (if V (<< 32 opc) (<< 32 (>> opc 1))))
  (let moved (add (general Rn) (* (signed-field imm7 7) (/ w 8))))
  (let address (if (= mode 1) (general Rn) moved))
  (if (= mode 3) (set-general Rn moved))
  (each 2 i
    (let n (if i Rt2 Rt))
    (let at (add address (* i (/ w 8))))
    (if L
      (if V (set-vector n (load at w)) (set-x n (if (= opc 1) (sext (load at w) 64) (load at w))))
      (store at (if V (v n w) (x n w)))))
  (if (= mode 1) (set-general Rn moved)))

; Structures: ld1 to ld4 and st1 to st4.
(define (nth-register i) (% (+ Rt i) 32))
(define (element-address i w) (add (general Rn) (* i (/ w 8))))
(define (post-index total)
  (if post
    (set-general Rn (add (general Rn) (if (= Rm 31) (/ total 8) (general Rm))))
    (require (= Rm 0))))
(instruction ld-multiple (encoding %0 Q %001100 post L %0 Rm:5 opcode:4 size:2 Rn:5 Rt:5)
  (let registers (pick opcode 4 0 4 0 3 0 3 1 2 0 2))
  (let interleaves (= (& opcode 3) 0))
  (require registers (| Q (< size 3) (! interleaves)))
  (let total (<< 64 Q))
  (let w (if interleaves (<< 8 size) total))
  (let count (/ total w))
  (if L
    (each registers r (set-vector (nth-register r) (lanes count i (load (element-address (+ (* i registers) r) w) w))))
    (each count i
      (each registers r (store (element-address (+ (* i registers) r) w) (lane (vector (nth-register r)) i w)))))
  (post-index (* registers total)))
(instruction ld-single (encoding %0 Q %001101 post L R Rm:5 kind:2 odd S size:2 Rn:5 Rt:5)
  (require (pick kind 1 (! (& size 1)) (| (= size 0) (& (= size 1) (! S))) (& L (! S))))
  (let registers (+ 1 R (* 2 odd)))
  (let shift (pick kind 0 1 (+ 2 size) size))
  (let w (<< 8 shift))
  (let index (>> (+ (* 8 Q) (* 4 S) size) shift))
  (each registers r
    (let n (nth-register r))
    (let at (element-address r w))
    (if L
      (set-vector n (if (= kind 3) (splat (load at w) (<< 64 Q)) (insert (vector n) (load at w) (* index w))))
      (store at (lane (vector n) index w))))
  (post-index (* registers w)))
