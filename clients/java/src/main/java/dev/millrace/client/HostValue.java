package dev.millrace.client;

import java.util.List;

/** A value in this JVM. */
public sealed interface HostValue extends Argument permits Tensor, TensorTuple {
  /** As HLO writes it, such as {@code f32[2,3]} or {@code (f32[2], s32[])}. */
  String shape();

  /** Its arrays, in order. */
  List<Tensor> tensors();
}
