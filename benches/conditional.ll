; Rewrites of the kinds that InstCombine makes, each without its condition. The conditions in the comments are
; model-labelled, from arithmetic.

; if C2 u< width && C1 == 1 << C2
define i8 @src_mul_to_shl(i8 %x, i8 %C1, i8 %C2) {
  %a = mul i8 %x, %C1
  ret i8 %a
}
define i8 @tgt_mul_to_shl(i8 %x, i8 %C1, i8 %C2) {
  %a = shl i8 %x, %C2
  ret i8 %a
}

; if C is a power of two
define i8 @src_mul_to_shl_by_count(i8 %x, i8 %C) {
  %a = mul i8 %x, %C
  ret i8 %a
}
define i8 @tgt_mul_to_shl_by_count(i8 %x, i8 %C) {
  %a = call i8 @llvm.cttz.i8(i8 %C, i1 false)
  %b = shl i8 %x, %a
  ret i8 %b
}

; if C is a power of two
define i8 @src_udiv_to_lshr(i8 %x, i8 %C) {
  %a = udiv i8 %x, %C
  ret i8 %a
}
define i8 @tgt_udiv_to_lshr(i8 %x, i8 %C) {
  %a = call i8 @llvm.cttz.i8(i8 %C, i1 false)
  %b = lshr i8 %x, %a
  ret i8 %b
}

; if C is a power of two
define i8 @src_urem_to_and(i8 %x, i8 %C) {
  %a = urem i8 %x, %C
  ret i8 %a
}
define i8 @tgt_urem_to_and(i8 %x, i8 %C) {
  %a = add i8 %C, -1
  %b = and i8 %x, %a
  ret i8 %b
}

; if C is a power of two and not negative
define i8 @src_sdiv_exact_to_ashr(i8 %x, i8 %C) {
  %a = sdiv exact i8 %x, %C
  ret i8 %a
}
define i8 @tgt_sdiv_exact_to_ashr(i8 %x, i8 %C) {
  %a = call i8 @llvm.cttz.i8(i8 %C, i1 false)
  %b = ashr i8 %x, %a
  ret i8 %b
}

; if C1 + C2 u< width
define i8 @src_shl_shl(i8 %x, i8 %C1, i8 %C2) {
  %a = shl i8 %x, %C1
  %b = shl i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_shl_shl(i8 %x, i8 %C1, i8 %C2) {
  %a = add i8 %C1, %C2
  %b = shl i8 %x, %a
  ret i8 %b
}

; if C1 + C2 u>= width
define i8 @src_lshr_lshr_to_zero(i8 %x, i8 %C1, i8 %C2) {
  %a = lshr i8 %x, %C1
  %b = lshr i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_lshr_lshr_to_zero(i8 %x, i8 %C1, i8 %C2) {
  ret i8 0
}

; if C1 + C2 u>= width - 1
define i8 @src_ashr_ashr_to_sign(i8 %x, i8 %C1, i8 %C2) {
  %a = ashr i8 %x, %C1
  %b = ashr i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_ashr_ashr_to_sign(i8 %x, i8 %C1, i8 %C2) {
  %a = ashr i8 %x, 7
  ret i8 %a
}

; if C1 == C2
define i8 @src_shl_lshr_to_and(i8 %x, i8 %C1, i8 %C2) {
  %a = shl i8 %x, %C1
  %b = lshr i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_shl_lshr_to_and(i8 %x, i8 %C1, i8 %C2) {
  %a = lshr i8 -1, %C2
  %b = and i8 %x, %a
  ret i8 %b
}

; if C1 u>= C2
define i8 @src_shl_nuw_lshr_to_shl(i8 %x, i8 %C1, i8 %C2) {
  %a = shl nuw i8 %x, %C1
  %b = lshr i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_shl_nuw_lshr_to_shl(i8 %x, i8 %C1, i8 %C2) {
  %a = sub i8 %C1, %C2
  %b = shl i8 %x, %a
  ret i8 %b
}

; if C1 u>= C2
define i8 @src_lshr_exact_shl_to_lshr(i8 %x, i8 %C1, i8 %C2) {
  %a = lshr exact i8 %x, %C1
  %b = shl i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_lshr_exact_shl_to_lshr(i8 %x, i8 %C1, i8 %C2) {
  %a = sub i8 %C1, %C2
  %b = lshr i8 %x, %a
  ret i8 %b
}

; if C2 has all the bits of -1 u>> C1
define i8 @src_mask_after_lshr(i8 %x, i8 %C1, i8 %C2) {
  %a = lshr i8 %x, %C1
  %b = and i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_mask_after_lshr(i8 %x, i8 %C1, i8 %C2) {
  %a = lshr i8 %x, %C1
  ret i8 %a
}

; if C2 has all the bits of -1 << C1
define i8 @src_mask_after_shl(i8 %x, i8 %C1, i8 %C2) {
  %a = shl i8 %x, %C1
  %b = and i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_mask_after_shl(i8 %x, i8 %C1, i8 %C2) {
  %a = shl i8 %x, %C1
  ret i8 %a
}

; if C2 u>> C1 == 0
define i8 @src_mask_clears_shl(i8 %x, i8 %C1, i8 %C2) {
  %a = shl i8 %x, %C1
  %b = and i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_mask_clears_shl(i8 %x, i8 %C1, i8 %C2) {
  ret i8 0
}

; if C2 has none of the top C1 bits
define i8 @src_masked_ashr_to_lshr(i8 %x, i8 %C1, i8 %C2) {
  %a = ashr i8 %x, %C1
  %b = and i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_masked_ashr_to_lshr(i8 %x, i8 %C1, i8 %C2) {
  %a = lshr i8 %x, %C1
  %b = and i8 %a, %C2
  ret i8 %b
}

; if C2 has none of the low C1 bits
define i1 @src_shl_eq(i8 %x, i8 %C1, i8 %C2) {
  %a = shl nuw i8 %x, %C1
  %b = icmp eq i8 %a, %C2
  ret i1 %b
}
define i1 @tgt_shl_eq(i8 %x, i8 %C1, i8 %C2) {
  %a = lshr i8 %C2, %C1
  %b = icmp eq i8 %x, %a
  ret i1 %b
}

; if C2 << C1 loses no bit
define i1 @src_lshr_ult(i8 %x, i8 %C1, i8 %C2) {
  %a = lshr i8 %x, %C1
  %b = icmp ult i8 %a, %C2
  ret i1 %b
}
define i1 @tgt_lshr_ult(i8 %x, i8 %C1, i8 %C2) {
  %a = shl i8 %C2, %C1
  %b = icmp ult i8 %x, %a
  ret i1 %b
}

; if C1 and C2 have no common bit
define i8 @src_or_and_to_and(i8 %x, i8 %C1, i8 %C2) {
  %a = or i8 %x, %C1
  %b = and i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_or_and_to_and(i8 %x, i8 %C1, i8 %C2) {
  %a = and i8 %x, %C2
  ret i8 %a
}

; if C1 has all the bits of C2
define i8 @src_or_and_to_constant(i8 %x, i8 %C1, i8 %C2) {
  %a = or i8 %x, %C1
  %b = and i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_or_and_to_constant(i8 %x, i8 %C1, i8 %C2) {
  ret i8 %C2
}

; if C1 and C2 have no common bit
define i8 @src_xor_and_to_and(i8 %x, i8 %C1, i8 %C2) {
  %a = xor i8 %x, %C1
  %b = and i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_xor_and_to_and(i8 %x, i8 %C1, i8 %C2) {
  %a = and i8 %x, %C2
  ret i8 %a
}

; if C1 and C2 have no common bit
define i8 @src_add_to_or(i8 %x, i8 %y, i8 %C1, i8 %C2) {
  %a = and i8 %x, %C1
  %b = and i8 %y, %C2
  %c = add i8 %a, %b
  ret i8 %c
}
define i8 @tgt_add_to_or(i8 %x, i8 %y, i8 %C1, i8 %C2) {
  %a = and i8 %x, %C1
  %b = and i8 %y, %C2
  %c = or i8 %a, %b
  ret i8 %c
}

; if C1 and C2 have no common bit
define i8 @src_masked_add_to_or(i8 %x, i8 %C1, i8 %C2) {
  %a = and i8 %x, %C1
  %b = add i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_masked_add_to_or(i8 %x, i8 %C1, i8 %C2) {
  %a = and i8 %x, %C1
  %b = or i8 %a, %C2
  ret i8 %b
}

; if C is 0 or the sign bit
define i8 @src_add_to_xor(i8 %x, i8 %C) {
  %a = add i8 %x, %C
  ret i8 %a
}
define i8 @tgt_add_to_xor(i8 %x, i8 %C) {
  %a = xor i8 %x, %C
  ret i8 %a
}

; if C is -1
define i8 @src_sub_to_xor(i8 %x, i8 %C) {
  %a = and i8 %x, %C
  %b = sub i8 %C, %a
  ret i8 %b
}
define i8 @tgt_sub_to_xor(i8 %x, i8 %C) {
  %a = and i8 %x, %C
  %b = xor i8 %a, -1
  ret i8 %b
}

; if the lowest bit of C1 is above all those of C2
define i8 @src_add_then_mask(i8 %x, i8 %C1, i8 %C2) {
  %a = add i8 %x, %C1
  %b = and i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_add_then_mask(i8 %x, i8 %C1, i8 %C2) {
  %a = and i8 %x, %C2
  ret i8 %a
}

; if C1 | C2 == -1
define i8 @src_masks_make_whole(i8 %x, i8 %C1, i8 %C2) {
  %a = and i8 %x, %C1
  %b = and i8 %x, %C2
  %c = or i8 %a, %b
  ret i8 %c
}
define i8 @tgt_masks_make_whole(i8 %x, i8 %C1, i8 %C2) {
  ret i8 %x
}

; if C is a mask of low bits, or 0
define i1 @src_and_eq_to_ult(i8 %x, i8 %C) {
  %a = and i8 %x, %C
  %b = icmp eq i8 %a, %x
  ret i1 %b
}
define i1 @tgt_and_eq_to_ult(i8 %x, i8 %C) {
  %a = icmp ule i8 %x, %C
  ret i1 %a
}

; if -C is a power of two
define i1 @src_and_zero_to_ult(i8 %x, i8 %C) {
  %a = and i8 %x, %C
  %b = icmp eq i8 %a, 0
  ret i1 %b
}
define i1 @tgt_and_zero_to_ult(i8 %x, i8 %C) {
  %a = sub i8 0, %C
  %b = icmp ult i8 %x, %a
  ret i1 %b
}

; if C is a power of two
define i1 @src_and_eq_to_ne(i8 %x, i8 %C) {
  %a = and i8 %x, %C
  %b = icmp eq i8 %a, %C
  ret i1 %b
}
define i1 @tgt_and_eq_to_ne(i8 %x, i8 %C) {
  %a = and i8 %x, %C
  %b = icmp ne i8 %a, 0
  ret i1 %b
}

; if C2 has a bit that C1 lacks
define i1 @src_and_eq_never(i8 %x, i8 %C1, i8 %C2) {
  %a = and i8 %x, %C1
  %b = icmp eq i8 %a, %C2
  ret i1 %b
}
define i1 @tgt_and_eq_never(i8 %x, i8 %C1, i8 %C2) {
  ret i1 false
}

; if C1 * C2 does not overflow
define i8 @src_udiv_udiv(i8 %x, i8 %C1, i8 %C2) {
  %a = udiv i8 %x, %C1
  %b = udiv i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_udiv_udiv(i8 %x, i8 %C1, i8 %C2) {
  %a = mul i8 %C1, %C2
  %b = udiv i8 %x, %a
  ret i8 %b
}

; if C1 * C2 overflows
define i8 @src_udiv_udiv_to_zero(i8 %x, i8 %C1, i8 %C2) {
  %a = udiv i8 %x, %C1
  %b = udiv i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_udiv_udiv_to_zero(i8 %x, i8 %C1, i8 %C2) {
  ret i8 0
}

; if C1 u% C2 == 0, or else a large C1 leaves x too few values to tell
define i8 @src_mul_udiv_to_mul(i8 %x, i8 %C1, i8 %C2) {
  %a = mul nuw i8 %x, %C1
  %b = udiv i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_mul_udiv_to_mul(i8 %x, i8 %C1, i8 %C2) {
  %a = udiv i8 %C1, %C2
  %b = mul i8 %x, %a
  ret i8 %b
}

; if C1 u% C2 == 0
define i8 @src_urem_urem(i8 %x, i8 %C1, i8 %C2) {
  %a = urem i8 %x, %C1
  %b = urem i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_urem_urem(i8 %x, i8 %C1, i8 %C2) {
  %a = urem i8 %x, %C2
  ret i8 %a
}

; if C is negative
define i8 @src_udiv_to_compare(i8 %x, i8 %C) {
  %a = udiv i8 %x, %C
  ret i8 %a
}
define i8 @tgt_udiv_to_compare(i8 %x, i8 %C) {
  %a = icmp uge i8 %x, %C
  %b = zext i1 %a to i8
  ret i8 %b
}

; if C2 << C1 loses no bit
define i8 @src_lshr_udiv(i8 %x, i8 %C1, i8 %C2) {
  %a = lshr i8 %x, %C1
  %b = udiv i8 %a, %C2
  ret i8 %b
}
define i8 @tgt_lshr_udiv(i8 %x, i8 %C1, i8 %C2) {
  %a = shl i8 %C2, %C1
  %b = udiv i8 %x, %a
  ret i8 %b
}

; if C2 - C1 does not overflow as signed
define i1 @src_add_nsw_slt(i8 %x, i8 %C1, i8 %C2) {
  %a = add nsw i8 %x, %C1
  %b = icmp slt i8 %a, %C2
  ret i1 %b
}
define i1 @tgt_add_nsw_slt(i8 %x, i8 %C1, i8 %C2) {
  %a = sub i8 %C2, %C1
  %b = icmp slt i8 %x, %a
  ret i1 %b
}

; if C2 u>= C1
define i1 @src_add_nuw_ugt(i8 %x, i8 %C1, i8 %C2) {
  %a = add nuw i8 %x, %C1
  %b = icmp ugt i8 %a, %C2
  ret i1 %b
}
define i1 @tgt_add_nuw_ugt(i8 %x, i8 %C1, i8 %C2) {
  %a = sub i8 %C2, %C1
  %b = icmp ugt i8 %x, %a
  ret i1 %b
}

; if C1 s< C2
define i1 @src_two_bounds(i8 %x, i8 %C1, i8 %C2) {
  %a = icmp sgt i8 %x, %C1
  %b = icmp slt i8 %x, %C2
  %c = and i1 %a, %b
  ret i1 %c
}
define i1 @tgt_two_bounds(i8 %x, i8 %C1, i8 %C2) {
  %a = add i8 %x, -1
  %b = sub i8 %a, %C1
  %c = sub i8 %C2, %C1
  %d = add i8 %c, -1
  %e = icmp ult i8 %b, %d
  ret i1 %e
}

; if C is not the greatest signed number
define i1 @src_sle_to_slt(i8 %x, i8 %C) {
  %a = icmp sle i8 %x, %C
  ret i1 %a
}
define i1 @tgt_sle_to_slt(i8 %x, i8 %C) {
  %a = add i8 %C, 1
  %b = icmp slt i8 %x, %a
  ret i1 %b
}
