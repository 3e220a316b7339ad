package dev.millrace.backend.cpu.x86;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * The instructions that the assembler knows, each with its encodings in the notation of {@link
 * Encoding}. Operands are in Intel's order, destination first. Where AVX-512 renames an instruction
 * but keeps its opcode ({@code vpandd}, {@code vrndscaleps}), the older name stands for both.
 */
public enum Mnemonic {
  // General registers. These work on 64 bits unless their name has a size.
  MOV("Rr Mrm: W1 8B", "Mm Rr: W1 89", "Mrm Id: W1 C7 /0", "Or Iq: W1 B8"),
  MOV32("Rr Mrm: 8B", "Mm Rr: 89"),
  MOV8("Mm Rr: REX 88"),
  MOVZX8("Rr Mm: 0F B6"),
  MOVZX16("Rr Mm: 0F B7"),
  MOVSXD("Rr Mrm: W1 63"),
  LEA("Rr Mm: W1 8D"),
  ADD("Rr Mrm: W1 03", "Mrm Ib: W1 83 /0", "Mrm Id: W1 81 /0"),
  OR("Rr Mrm: W1 0B", "Mrm Ib: W1 83 /1", "Mrm Id: W1 81 /1"),
  AND("Rr Mrm: W1 23", "Mrm Ib: W1 83 /4", "Mrm Id: W1 81 /4"),
  SUB("Rr Mrm: W1 2B", "Mrm Ib: W1 83 /5", "Mrm Id: W1 81 /5"),
  XOR("Rr Mrm: W1 33", "Mrm Ib: W1 83 /6", "Mrm Id: W1 81 /6"),
  CMP("Rr Mrm: W1 3B", "Mrm Ib: W1 83 /7", "Mrm Id: W1 81 /7"),
  TEST("Mrm Rr: W1 85"),
  IMUL("Rr Mrm: W1 0F AF", "Rr Mrm Id: W1 69"),
  NOT("Mrm: W1 F7 /2"),
  DIV("Mrm: W1 F7 /6"),
  IDIV("Mrm: W1 F7 /7"),
  CQO(": W1 99"),
  SHL("Mrm Iu: W1 C1 /4"),
  SHR("Mrm Iu: W1 C1 /5"),
  SAR("Mrm Iu: W1 C1 /7"),
  PUSH("Or: 50"),
  POP("Or: 58"),

  // Control and the memory system.
  CALL("Jl: E8", "Mrm: FF /2"),
  RET(": C3"),
  JMP("Jl: E9"),
  JB("Jl: 0F 82"),
  JAE("Jl: 0F 83"),
  JE("Jl: 0F 84"),
  JNE("Jl: 0F 85"),
  JL("Jl: 0F 8C"),
  JGE("Jl: 0F 8D"),
  JLE("Jl: 0F 8E"),
  JG("Jl: 0F 8F"),
  CPUID(": 0F A2"),
  XGETBV(": 0F 01 D0"),
  PREFETCHT0("Mm: 0F 18 /1"),
  PREFETCHT1("Mm: 0F 18 /2"),
  PREFETCHW("Mm: 0F 0D /1"),
  VZEROUPPER(": VEX 0F 77"),

  // Moves.
  VMOVUPS("Rv Mvm: VEX EVEX 0F 10", "Mm Rv: VEX EVEX 0F 11"),
  VMOVUPD("Rv Mvm: VEX EVEX 66 0F E1 10", "Mm Rv: VEX EVEX 66 0F E1 11"),
  VMOVD("Rv Mrm: VEX EVEX 66 0F 6E n4", "Mrm Rv: VEX EVEX 66 0F 7E n4"),
  VMOVQ("Rv Mrm: VEX EVEX 66 0F W1 6E n8", "Mrm Rv: VEX EVEX 66 0F W1 7E n8"),
  VMASKMOVPS("Rv Vv Mm: VEX 66 0F38 2C", "Mm Vv Rv: VEX 66 0F38 2E"),
  VBROADCASTSS("Rv Mvm: VEX EVEX 66 0F38 18 n4"),
  VBROADCASTSD("Rv Mvm: VEX EVEX 66 0F38 E1 19 n8"),
  VPBROADCASTB("Rv Mvm: VEX EVEX 66 0F38 78 n1"),
  VPBROADCASTW("Rv Mvm: VEX EVEX 66 0F38 79 n2"),
  VPBROADCASTD("Rv Mvm: VEX EVEX 66 0F38 58 n4", "Rv Mr: EVEX 66 0F38 7C"),
  VPBROADCASTQ("Rv Mvm: VEX EVEX 66 0F38 E1 59 n8", "Rv Mr: EVEX 66 0F38 W1 7C"),
  VPEXTRB("Mrm Rv Iu: VEX EVEX 66 0F3A 14 n1"),
  VPEXTRW("Mrm Rv Iu: VEX EVEX 66 0F3A 15 n2"),
  VPEXTRD("Mrm Rv Iu: VEX EVEX 66 0F3A 16 n4"),
  VPEXTRQ("Mrm Rv Iu: VEX EVEX 66 0F3A W1 16 n8"),
  VPGATHERDD("Rv Mm Vv: VEX 66 0F38 90", "Rv Mm: EVEX 66 0F38 90 n4"),
  VPGATHERDQ("Rv Mm Vv: VEX 66 0F38 W1 90", "Rv Mm: EVEX 66 0F38 W1 90 n8"),
  VPGATHERQD("Rv Mm Vv: VEX 66 0F38 91", "Rv Mm: EVEX 66 0F38 91 n4"),
  VPGATHERQQ("Rv Mm Vv: VEX 66 0F38 W1 91", "Rv Mm: EVEX 66 0F38 W1 91 n8"),

  // Shuffles.
  VINSERTF128("Rv Vv Mvm Iu: VEX EVEX 66 0F3A 18 n16"),
  VEXTRACTF128("Mvm Rv Iu: VEX EVEX 66 0F3A 19 n16"),
  VINSERTF64X4("Rv Vv Mvm Iu: EVEX 66 0F3A W1 1A n32"),
  VEXTRACTF64X4("Mvm Rv Iu: EVEX 66 0F3A W1 1B n32"),
  VSHUFF32X4("Rv Vv Mvm Iu: EVEX 66 0F3A 23"),
  VSHUFPS("Rv Vv Mvm Iu: VEX EVEX 0F C6"),
  VPSHUFD("Rv Mvm Iu: VEX EVEX 66 0F 70"),
  VPSHUFB("Rv Vv Mvm: VEX EVEX 66 0F38 00"),
  VUNPCKLPS("Rv Vv Mvm: VEX EVEX 0F 14"),
  VUNPCKHPS("Rv Vv Mvm: VEX EVEX 0F 15"),
  VUNPCKLPD("Rv Vv Mvm: VEX EVEX 66 0F E1 14"),
  VUNPCKHPD("Rv Vv Mvm: VEX EVEX 66 0F E1 15"),
  VPERMILPS("Rv Vv Mvm: VEX EVEX 66 0F38 0C"),
  VPERMPS("Rv Vv Mvm: VEX EVEX 66 0F38 16"),
  VPERMQ("Rv Mvm Iu: VEX EVEX 66 0F3A W1 00"),
  VPERMT2PS("Rv Vv Mvm: EVEX 66 0F38 7F"),
  VBLENDPS("Rv Vv Mvm Iu: VEX 66 0F3A 0C"),
  VBLENDVPS("Rv Vv Mvm Xv: VEX 66 0F3A 4A"),
  VBLENDMPS("Rv Vv Mvm: EVEX 66 0F38 65"),
  VBLENDMPD("Rv Vv Mvm: EVEX 66 0F38 W1 65"),

  // Floating point.
  VADDPS("Rv Vv Mvm: VEX EVEX 0F 58"),
  VADDPD("Rv Vv Mvm: VEX EVEX 66 0F E1 58"),
  VMULPS("Rv Vv Mvm: VEX EVEX 0F 59"),
  VMULPD("Rv Vv Mvm: VEX EVEX 66 0F E1 59"),
  VSUBPS("Rv Vv Mvm: VEX EVEX 0F 5C"),
  VSUBPD("Rv Vv Mvm: VEX EVEX 66 0F E1 5C"),
  VMINPS("Rv Vv Mvm: VEX EVEX 0F 5D"),
  VMINPD("Rv Vv Mvm: VEX EVEX 66 0F E1 5D"),
  VDIVPS("Rv Vv Mvm: VEX EVEX 0F 5E"),
  VDIVPD("Rv Vv Mvm: VEX EVEX 66 0F E1 5E"),
  VMAXPS("Rv Vv Mvm: VEX EVEX 0F 5F"),
  VMAXPD("Rv Vv Mvm: VEX EVEX 66 0F E1 5F"),
  VSQRTPS("Rv Mvm: VEX EVEX 0F 51"),
  VSQRTPD("Rv Mvm: VEX EVEX 66 0F E1 51"),
  VFMADD213PS("Rv Vv Mvm: VEX EVEX 66 0F38 A8"),
  VFMADD213PD("Rv Vv Mvm: VEX EVEX 66 0F38 W1 A8"),
  VFMADD231PS("Rv Vv Mvm: VEX EVEX 66 0F38 B8"),
  VFMADD231PD("Rv Vv Mvm: VEX EVEX 66 0F38 W1 B8"),
  VROUNDPS("Rv Mvm Iu: VEX EVEX 66 0F3A 08"),
  VROUNDPD("Rv Mvm Iu: VEX EVEX 66 0F3A E1 09"),
  VRANGEPS("Rv Vv Mvm Iu: EVEX 66 0F3A 50"),
  VRANGEPD("Rv Vv Mvm Iu: EVEX 66 0F3A W1 50"),
  VRSQRT14PS("Rv Mvm: EVEX 66 0F38 4E"),
  VCMPPS("Rv Vv Mvm Iu: VEX 0F C2", "Rk Vv Mvm Iu: EVEX 0F C2"),
  VCMPPD("Rv Vv Mvm Iu: VEX 66 0F C2", "Rk Vv Mvm Iu: EVEX 66 0F W1 C2"),
  VXORPS("Rv Vv Mvm: VEX EVEX 0F 57"),

  // Integers and bits.
  VPAND("Rv Vv Mvm: VEX EVEX 66 0F DB"),
  VPANDN("Rv Vv Mvm: VEX EVEX 66 0F DF"),
  VPOR("Rv Vv Mvm: VEX EVEX 66 0F EB"),
  VPXOR("Rv Vv Mvm: VEX EVEX 66 0F EF"),
  VPADDD("Rv Vv Mvm: VEX EVEX 66 0F FE"),
  VPSUBD("Rv Vv Mvm: VEX EVEX 66 0F FA"),
  VPADDQ("Rv Vv Mvm: VEX EVEX 66 0F E1 D4"),
  VPSUBQ("Rv Vv Mvm: VEX EVEX 66 0F E1 FB"),
  VPMULUDQ("Rv Vv Mvm: VEX EVEX 66 0F E1 F4"),
  VPMULLD("Rv Vv Mvm: VEX EVEX 66 0F38 40"),
  VPDPBUSD("Rv Vv Mvm: EVEX 66 0F38 50"),
  VPMULLQ("Rv Vv Mvm: EVEX 66 0F38 W1 40"),
  VPMINSD("Rv Vv Mvm: VEX EVEX 66 0F38 39"),
  VPMINSQ("Rv Vv Mvm: EVEX 66 0F38 W1 39"),
  VPMAXSD("Rv Vv Mvm: VEX EVEX 66 0F38 3D"),
  VPMAXSQ("Rv Vv Mvm: EVEX 66 0F38 W1 3D"),
  VPABSD("Rv Mvm: VEX EVEX 66 0F38 1E"),
  VPSLLD("Vv Mv Iu: VEX EVEX 66 0F 72 /6"),
  VPSRLD("Vv Mv Iu: VEX EVEX 66 0F 72 /2"),
  VPSRAD("Vv Mv Iu: VEX EVEX 66 0F 72 /4"),
  VPSLLQ("Vv Mv Iu: VEX EVEX 66 0F E1 73 /6"),
  VPSRLQ("Vv Mv Iu: VEX EVEX 66 0F E1 73 /2"),
  VPSRAQ("Vv Mv Iu: EVEX 66 0F W1 72 /4"),
  VPSLLVD("Rv Vv Mvm: VEX EVEX 66 0F38 47"),
  VPSRLVD("Rv Vv Mvm: VEX EVEX 66 0F38 45"),
  VPSRAVD("Rv Vv Mvm: VEX EVEX 66 0F38 46"),
  VPSLLVQ("Rv Vv Mvm: VEX EVEX 66 0F38 W1 47"),
  VPSRLVQ("Rv Vv Mvm: VEX EVEX 66 0F38 W1 45"),
  VPSRAVQ("Rv Vv Mvm: EVEX 66 0F38 W1 46"),
  VPROLVD("Rv Vv Mvm: EVEX 66 0F38 15"),
  VPROLVQ("Rv Vv Mvm: EVEX 66 0F38 W1 15"),
  VPCMPEQD("Rv Vv Mvm: VEX 66 0F 76"),
  VPCMPGTD("Rv Vv Mvm: VEX 66 0F 66"),
  VPCMPEQQ("Rv Vv Mvm: VEX 66 0F38 29"),
  VPCMPGTQ("Rv Vv Mvm: VEX 66 0F38 37"),
  VPCMPD("Rk Vv Mvm Iu: EVEX 66 0F3A 1F"),
  VPCMPUD("Rk Vv Mvm Iu: EVEX 66 0F3A 1E"),
  VPCMPQ("Rk Vv Mvm Iu: EVEX 66 0F3A W1 1F"),
  VPCMPUQ("Rk Vv Mvm Iu: EVEX 66 0F3A W1 1E"),

  // Conversions.
  VCVTDQ2PS("Rv Mvm: VEX EVEX 0F 5B"),
  VCVTTPS2DQ("Rv Mvm: VEX EVEX F3 0F 5B"),
  VCVTDQ2PD("Rv Mvm: VEX EVEX F3 0F E6 half"),
  VCVTPS2PD("Rv Mvm: VEX EVEX 0F 5A half"),
  VCVTTPD2DQ("Rv Mv: VEX EVEX 66 0F E1 E6"),
  VCVTPD2PS("Rv Mv: VEX EVEX 66 0F E1 5A"),
  VCVTQQ2PD("Rv Mvm: EVEX F3 0F W1 E6"),
  VCVTQQ2PS("Rv Mv: EVEX 0F W1 5B"),
  VCVTTPD2QQ("Rv Mvm: EVEX 66 0F W1 7A"),
  VCVTSI2SS("Rv Vv Mrm: VEX EVEX F3 0F W1 2A n8"),
  VCVTSI2SD("Rv Vv Mrm: VEX EVEX F2 0F W1 2A n8"),
  VCVTTSD2SI("Rr Mvm: VEX EVEX F2 0F W1 2C n8"),
  VCVTPH2PS("Rv Mvm: VEX EVEX 66 0F38 13 half"),
  VCVTPS2PH("Mvm Rv Iu: VEX EVEX 66 0F3A 1D half"),
  VPMOVSXBD("Rv Mvm: VEX EVEX 66 0F38 21 quarter"),
  VPMOVSXWD("Rv Mvm: VEX EVEX 66 0F38 23 half"),
  VPMOVSXDQ("Rv Mvm: VEX EVEX 66 0F38 25 half"),
  VPMOVZXBD("Rv Mvm: VEX EVEX 66 0F38 31 quarter"),
  VPMOVZXWD("Rv Mvm: VEX EVEX 66 0F38 33 half"),
  VPMOVZXDQ("Rv Mvm: VEX EVEX 66 0F38 35 half"),
  VPMOVDB("Mvm Rv: EVEX F3 0F38 31 quarter"),
  VPMOVDW("Mvm Rv: EVEX F3 0F38 33 half"),
  VPMOVQD("Mvm Rv: EVEX F3 0F38 35 half"),

  // Masks.
  KMOVW("Rk Mkm: VEX 0F 90", "Mm Rk: VEX 0F 91", "Rk Mr: VEX 0F 92", "Rr Mk: VEX 0F 93"),
  KANDW("Rk Vk Mk: VEX L1 0F 41"),
  KORW("Rk Vk Mk: VEX L1 0F 45"),
  KXORW("Rk Vk Mk: VEX L1 0F 47"),
  KTESTW("Rk Mk: VEX 0F 99"),
  VPTEST("Rv Mvm: VEX 66 0F38 17");

  @SuppressWarnings("ImmutableEnumChecker") // An unmodifiable list of immutable records.
  private final List<Encoding> encodings;

  Mnemonic(String... encodings) {
    this.encodings = Arrays.stream(encodings).map(Encoding::parse).toList();
  }

  /** Whether some encoding takes operands of these kinds. */
  public boolean accepts(Operand... operands) {
    return encodingFor(operands) != null;
  }

  @Nullable Encoding encodingFor(Operand[] operands) {
    for (Encoding encoding : encodings) {
      if (encoding.accepts(operands)) {
        return encoding;
      }
    }
    return null;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
