// Keys that a careless conversion would merge.

const long = (length, end) => 'k'.repeat(length - end.length) + end;

export const KEYS = [
  ...['', ' ', 'undefined', 'null', '__proto__', '\0', 'a', 'a\0', 'a\0b', 'A'],
  // Each shares its low byte, its look or its UTF-8 with another.
  ...[
    '\u0161',
    '\u6161',
    '\x7f',
    '\x80',
    '\xe9',
    'e\u0301',
    '\u01e9',
    '\xc3\xa9',
    '\xff',
    '\u0100',
  ],
  ...['ключ', '鍵', '😀', '😁', '\uffff', '\u{10ffff}'],
  ...['\ufffd', '\ud83d', '\ud83e', '\ude00', '\ude00\ud83d', '\ud83dx', '\ufffdx', '?'],
  // A key of up to 126 units is read in one go.
  ...[125, 126, 127, 128, 129, 130, 255, 256, 257, 100_000].flatMap((length) =>
    ['k', 'x', 'é', '鍵', '😀', '😁', '\ud83d'].map((end) => long(length, end)),
  ),
  ...[42, 43, 126, 127, 128].map((length) => '鍵'.repeat(length)),
];
