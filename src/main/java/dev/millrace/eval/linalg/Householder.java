package dev.millrace.eval.linalg;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Reductions by reflections, in place. Each leaves its vectors where it made zeros. */
final class Householder {
  private Householder() {}

  static List<Reflector> qr(Matrix a) {
    List<Reflector> reflectors = new ArrayList<>();
    for (int j = 0; j < Math.min(a.rows(), a.columns()); j++) {
      reflectors.add(eliminateColumn(a, j));
    }
    return reflectors;
  }

  /**
   * QR that takes the longest remaining column next, after those that {@code fixed} marks.
   *
   * @param order holds the columns' numbers, and is exchanged along with them
   */
  static List<Reflector> pivotedQr(Matrix a, boolean[] fixed, int[] order) {
    int leading = 0;
    for (int j = 0; j < a.columns(); j++) {
      if (fixed[j]) {
        exchange(a, order, leading++, j);
      }
    }
    List<Reflector> reflectors = new ArrayList<>();
    for (int j = 0; j < Math.min(a.rows(), a.columns()); j++) {
      int longest = j;
      double length = a.norm(j, j);
      for (int k = j + 1; j >= leading && k < a.columns(); k++) {
        double candidate = a.norm(k, j);
        if (candidate > length) {
          longest = k;
          length = candidate;
        }
      }
      exchange(a, order, j, longest);
      reflectors.add(eliminateColumn(a, j));
    }
    return reflectors;
  }

  /** A similarity that zeroes what lies below the first subdiagonal, and makes that real. */
  static List<Reflector> hessenberg(Matrix a) {
    List<Reflector> reflectors = new ArrayList<>();
    for (int j = 0; j + 1 < a.rows(); j++) {
      Reflector reflector = Reflector.annihilate(a, j + 1, j);
      reflector.applyRight(a, 0);
      reflector.adjoint().applyLeft(a, j + 1);
      reflectors.add(reflector);
    }
    return reflectors;
  }

  static Reflector eliminateColumn(Matrix a, int j) {
    Reflector reflector = Reflector.annihilate(a, j, j);
    reflector.adjoint().applyLeft(a, j + 1);
    return reflector;
  }

  /** The reflections that a QR left in a matrix, given their scales. */
  static List<Reflector> stored(Matrix a, Matrix taus) {
    return IntStream.range(0, taus.rows())
        .mapToObj(j -> new Reflector(a, j, j, taus.get(j, 0)))
        .toList();
  }

  /** Multiplies an identity matrix, square or tall, by the product of the reflections. */
  static Matrix product(List<Reflector> reflectors, Matrix identity) {
    for (Reflector reflector : reflectors.reversed()) {
      reflector.applyLeft(identity, reflector.row());
    }
    return identity;
  }

  private static void exchange(Matrix a, int[] order, int first, int second) {
    a.swapColumns(first, second);
    int number = order[first];
    order[first] = order[second];
    order[second] = number;
  }
}
