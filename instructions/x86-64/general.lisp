; Intel 64 and IA-32 Architectures Software Developer's Manual, volume 2: data transfer, control
; transfer and string instructions. Operands are numbered in Intel's order.

(define rax 0)
(define rcx 1)
(define rdx 2)
(define rsp 4)
(define rbp 5)
(define rsi 6)
(define rdi 7)

; Volume 1, appendix B: "EFLAGS Condition Codes".
(define (condition)
  (let holds
    (pick (>> cc 1) (overflow-flag) (flag carry) (flag zero) (or (flag zero) (flag carry))
      (flag sign) (flag parity) (flag less) (or (flag zero) (flag less))))
  (if (& cc 1) (not holds) holds))

; Writes a register that the instruction implies. One of under 32 bits keeps the rest.
(define (set-implied n value) (set-general n (if (< (width value) 32) (insert (general n) value 0) value)))
(define (push-value value)
  (set-general rsp (sub (general rsp) 8))
  (store (general rsp) value))
(define (pop-value)
  (let value (load (general rsp) 64))
  (set-general rsp (add (general rsp) 8))
  value)

(instruction (mov movnti) (set 0 (operand 1)))
(instruction movzx (set 0 (zext (operand 1) (size 0))))
(instruction (movsx movsxd) (set 0 (sext (operand 1) (size 0))))
(instruction movbe (set 0 (bswap (operand 1))))
(instruction lea (set 0 (zext (address) (size 0))))
; With memory it is atomic.
(instruction xchg
  (require (! (memory? 0)) (! (memory? 1)))
  (let first (operand 0))
  (set 0 (operand 1))
  (set 1 first))
(instruction cmovcc (set 0 (ite (condition) (operand 1) (operand 0))))
(instruction setcc (set 0 (zext (condition) 8)))

(instruction cbw (set-implied rax (sext (zext (general rax) 8) 16)))
(instruction cwde (set-implied rax (sext (zext (general rax) 16) 32)))
(instruction cdqe (set-implied rax (sext (zext (general rax) 32) 64)))
(instruction cwd (set-implied rdx (sext (bit (general rax) 15) 16)))
(instruction cdq (set-implied rdx (sext (bit (general rax) 31) 32)))
(instruction cqo (set-implied rdx (sext (bit (general rax) 63) 64)))

(instruction push (require (= pushed 64)) (push-value (operand 0)))
(instruction pop (require (= pushed -64) (! (memory? 0))) (set 0 (pop-value)))
(instruction leave (require is-near) (set-general rsp (general rbp)) (set-general rbp (pop-value)))

(instruction jmp (require is-near) (jump (operand 0)))
(instruction jcc (require is-near) (branch (condition) (operand 0)))
(instruction call (require is-near) (let callee (operand 0)) (push-value (next)) (call callee))
(instruction ret (require is-near (= count 0)) (return (pop-value)))
(instruction (ud2 ud1) (trap))
(instruction (nop endbr64 pause prefetcht0 prefetcht1 prefetcht2 prefetchnta prefetchw) (do))

; The ABI keeps the direction flag clear, and `std` is not lifted.
; A count of more bytes than there are does not wrap around: it faults.
(define (string-length)
  (let bytes (/ (size 0) 8))
  (mul (if (< 1 bytes) (umin (general rcx) (- (/ (<< 1 64) bytes) 1)) (general rcx)) bytes))
(instruction movs-string
  (require rep)
  (let length (string-length))
  (copy (general rdi) (general rsi) length)
  (set-general rdi (add (general rdi) length))
  (set-general rsi (add (general rsi) length))
  (set-general rcx (bits 64 0)))
(instruction stos-string
  (let byte (zext (general rax) 8))
  (require rep (same? (operand 1) (splat byte (size 1))))
  (let length (string-length))
  (fill (general rdi) byte length)
  (set-general rdi (add (general rdi) length))
  (set-general rcx (bits 64 0)))
