; LangRef, "fcmp", "llvm.is.fpclass", and the three families of minima and maxima.

(instruction fcmp.false ((a W) (b W)) 1 (value false))
(instruction fcmp.true ((a W) (b W)) 1 (value true))
(instruction fcmp.ord ((a W) (b W)) 1 (value (not (unordered P a b))))
(instruction fcmp.uno ((a W) (b W)) 1 (value (unordered P a b)))

(instruction fcmp.oeq ((a W) (b W)) 1 (value (and (not (unordered P a b)) (equal a b))))
(instruction fcmp.one ((a W) (b W)) 1 (value (and (not (unordered P a b)) (not (equal a b)))))
(instruction fcmp.olt ((a W) (b W)) 1 (value (and (not (unordered P a b)) (less a b))))
(instruction fcmp.ogt ((a W) (b W)) 1 (value (and (not (unordered P a b)) (less b a))))
(instruction fcmp.ole ((a W) (b W)) 1 (value (and (not (unordered P a b)) (not (less b a)))))
(instruction fcmp.oge ((a W) (b W)) 1 (value (and (not (unordered P a b)) (not (less a b)))))

(instruction fcmp.ueq ((a W) (b W)) 1 (value (or (unordered P a b) (equal a b))))
(instruction fcmp.une ((a W) (b W)) 1 (value (or (unordered P a b) (not (equal a b)))))
(instruction fcmp.ult ((a W) (b W)) 1 (value (or (unordered P a b) (less a b))))
(instruction fcmp.ugt ((a W) (b W)) 1 (value (or (unordered P a b) (less b a))))
(instruction fcmp.ule ((a W) (b W)) 1 (value (or (unordered P a b) (not (less b a)))))
(instruction fcmp.uge ((a W) (b W)) 1 (value (or (unordered P a b) (not (less a b)))))

(instruction llvm.is.fpclass ((a W) (classes 32)) 1 (value (in-classes P a classes)))

(define (lesser a b) (ite (precedes b a) b a))
(define (greater a b) (ite (precedes a b) b a))
; If an operand is a NaN, `nan-or` gives that NaN, and `other-or` gives the opposite operand.
(define (nan-or p a b number) (ite (is-nan p a) a (ite (is-nan p b) b number)))
(define (other-or p a b number) (ite (is-nan p a) b (ite (is-nan p b) a number)))
; A signalling NaN operand may give a NaN, or may be treated as a quiet one. The choice `signals`
; decides which.
(define (signal-or p a b signals number)
  (ite (and signals (or (is-signalling p a) (is-signalling p b))) (preferred-nan p a) (other-or p a b number)))

(instruction llvm.minimum ((a W) (b W)) W (value (nan-or P a b (lesser a b))))
(instruction llvm.minimumnum ((a W) (b W)) W (value (other-or P a b (lesser a b))))
(instruction llvm.minnum ((a W) (b W)) W
  (choice signals)
  (value (signal-or P a b signals (lesser a b))))
(instruction llvm.maximum ((a W) (b W)) W (value (nan-or P a b (greater a b))))
(instruction llvm.maximumnum ((a W) (b W)) W (value (other-or P a b (greater a b))))
(instruction llvm.maxnum ((a W) (b W)) W
  (choice signals)
  (value (signal-or P a b signals (greater a b))))
