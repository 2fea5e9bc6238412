; Arm's manual, C4.1: "Branches, Exception Generating and System instructions".

(define (target field w) (label w (* 4 (signed-field field w))))
(define (call-with-link callee) (set-general 30 (next)) (call callee))

(instruction b (encoding %000101 imm26:26) (jump (target imm26 26)))
(instruction bl (encoding %100101 imm26:26) (call-with-link (target imm26 26)))
(instruction b.cond (encoding %01010100 imm19:19 %0 cond:4) (branch (holds cond) (target imm19 19)))
(instruction cbz (encoding sf %011010 op imm19:19 Rt:5)
  (let is-zero (eq (x Rt bits-of-sf) 0))
  (branch (if op (not is-zero) is-zero) (target imm19 19)))
(instruction tbz (encoding b5 %011011 op b40:5 imm14:14 Rt:5)
  (let is-set (bit (x Rt (<< 32 b5)) (+ (* 32 b5) b40)))
  (branch (if op is-set (not is-set)) (target imm14 14)))

(class to-register %110101100 opc:2 %11111000000 Rn:5 %00000)
(instruction br (to-register opc 0) (jump (x Rn 64)))
(instruction blr (to-register opc 1) (call-with-link (x Rn 64)))
(instruction ret (to-register opc 2) (return (x Rn 64)))

(instruction brk (encoding %11010100001 imm16:16 %00000) (trap))
(instruction nop (encoding %11010101000000110010000000011111) (do))
(instruction bti (encoding %110101010000001100100100 targets:2 %011111) (do))
(instruction mrs-tpidr (encoding %110101010011101111010000010 Rt:5) (set-x Rt (thread-pointer)))
