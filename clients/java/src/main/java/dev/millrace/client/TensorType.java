package dev.millrace.client;

import java.util.Locale;

/** The type of a tensor's elements. Those narrower than a byte take one each. */
public enum TensorType {
  PRED(1),
  S1(1),
  S2(1),
  S4(1),
  S8(1),
  S16(2),
  S32(4),
  S64(8),
  U1(1),
  U2(1),
  U4(1),
  U8(1),
  U16(2),
  U32(4),
  U64(8),
  F4E2M1FN(1),
  F8E3M4(1),
  F8E4M3(1),
  F8E4M3FN(1),
  F8E4M3FNUZ(1),
  F8E4M3B11FNUZ(1),
  F8E5M2(1),
  F8E5M2FNUZ(1),
  F8E8M0FNU(1),
  F16(2),
  BF16(2),
  F32(4),
  F64(8),
  C64(8),
  C128(16);

  private final int bytes;

  TensorType(int bytes) {
    this.bytes = bytes;
  }

  public int bytes() {
    return bytes;
  }

  /** As HLO writes it. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
