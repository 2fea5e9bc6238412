; LangRef, "Other Operations": icmp and select.

(define (signs-differ a b) (distinct (negative a) (negative b)))

(instruction icmp.eq ((a W) (b W)) 1
  (value (= a b))
  (poison-if samesign (signs-differ a b)))

(instruction icmp.ne ((a W) (b W)) 1
  (value (distinct a b))
  (poison-if samesign (signs-differ a b)))

(instruction icmp.ugt ((a W) (b W)) 1
  (value (bvugt a b))
  (poison-if samesign (signs-differ a b)))

(instruction icmp.uge ((a W) (b W)) 1
  (value (bvuge a b))
  (poison-if samesign (signs-differ a b)))

(instruction icmp.ult ((a W) (b W)) 1
  (value (bvult a b))
  (poison-if samesign (signs-differ a b)))

(instruction icmp.ule ((a W) (b W)) 1
  (value (bvule a b))
  (poison-if samesign (signs-differ a b)))

(instruction icmp.sgt ((a W) (b W)) 1
  (value (bvsgt a b))
  (poison-if samesign (signs-differ a b)))

(instruction icmp.sge ((a W) (b W)) 1
  (value (bvsge a b))
  (poison-if samesign (signs-differ a b)))

(instruction icmp.slt ((a W) (b W)) 1
  (value (bvslt a b))
  (poison-if samesign (signs-differ a b)))

(instruction icmp.sle ((a W) (b W)) 1
  (value (bvsle a b))
  (poison-if samesign (signs-differ a b)))

(instruction select ((c 1) (a W) (b W)) W
  (value (ite c a b))
  (propagate (or (poison c) (ite c (poison a) (poison b)))))
