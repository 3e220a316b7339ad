package dev.millrace.cli;

import dev.millrace.tensor.Fault;
import java.util.LinkedHashMap;
import java.util.Map;

/** The exit codes. Scripts depend on them. */
enum Exit {
  SUCCESS(0, "success"),
  FAILED(1, "the program failed while it ran, or passed a limit"),
  USAGE(2, "the command line is wrong"),
  BAD_MODULE(3, "the HLO is invalid or unsupported"),
  BAD_INPUT(4, "a file or an argument is missing, unreadable or of the wrong shape"),
  MISMATCH(5, "--compare found a difference, or --find-non-finite a value"),
  UNAVAILABLE(6, "the platform cannot be used here, or the service cannot be reached"),
  BUG(70, "a bug in Millrace"),
  TIMEOUT(124, "--timeout passed");

  private final int code;
  private final String meaning;

  Exit(int code, String meaning) {
    this.code = code;
    this.meaning = meaning;
  }

  static Exit of(Fault fault) {
    return switch (fault) {
      case HLO_SYNTAX, HLO_INVALID, UNSUPPORTED -> BAD_MODULE;
      case UNREADABLE, INVALID_ARGUMENT, NOT_FOUND -> BAD_INPUT;
      case UNAVAILABLE -> UNAVAILABLE;
      case TIMEOUT -> TIMEOUT;
      default -> FAILED;
    };
  }

  static Map<String, String> descriptions() {
    Map<String, String> descriptions = new LinkedHashMap<>();
    for (Exit exit : values()) {
      descriptions.put("%3d".formatted(exit.code), exit.meaning);
    }
    return descriptions;
  }

  int code() {
    return code;
  }
}
