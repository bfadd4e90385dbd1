// <cstring>, <cctype> in the "C" locale, and the hash that libstdc++ applies to bytes.
#pragma once

using Size = decltype(sizeof(0));
using Byte = unsigned char;

// NOLINTBEGIN(readability-identifier-naming, misc-definitions-in-headers): the C library's names.
extern "C" {

void *memcpy(void *to, const void *from, Size size) { return __builtin_memcpy(to, from, size); }
void *memmove(void *to, const void *from, Size size) { return __builtin_memmove(to, from, size); }
void *memset(void *to, int byte, Size size) { return __builtin_memset(to, byte, size); }

int memcmp(const void *left, const void *right, Size size) {
  for (Size i = 0; i < size; ++i)
    if (const int difference =
            static_cast<const Byte *>(left)[i] - static_cast<const Byte *>(right)[i])
      return difference;
  return 0;
}

void *memchr(const void *bytes, int wanted, Size size) {
  Byte *first = static_cast<Byte *>(const_cast<void *>(bytes));
  for (Size i = 0; i < size; ++i)
    if (first[i] == static_cast<Byte>(wanted))
      return first + i;
  return nullptr;
}

Size strnlen(const char *text, Size most) {
  Size length = 0;
  while (length < most && text[length] != 0)
    ++length;
  return length;
}

Size strlen(const char *text) { return strnlen(text, ~Size{0}); }

int strncmp(const char *left, const char *right, Size most) {
  for (Size i = 0; i < most; ++i)
    if (left[i] != right[i] || left[i] == 0)
      return static_cast<Byte>(left[i]) - static_cast<Byte>(right[i]);
  return 0;
}

int strcmp(const char *left, const char *right) { return strncmp(left, right, ~Size{0}); }

char *strcpy(char *to, const char *from) {
  memcpy(to, from, strlen(from) + 1);
  return to;
}

char *strncpy(char *to, const char *from, Size size) {
  const Size length = strnlen(from, size);
  memcpy(to, from, length);
  memset(to + length, 0, size - length);
  return to;
}

char *strncat(char *to, const char *from, Size most) {
  char *end = to + strlen(to);
  const Size length = strnlen(from, most);
  memcpy(end, from, length);
  end[length] = 0;
  return to;
}

char *strcat(char *to, const char *from) { return strncat(to, from, ~Size{0}); }

char *strchr(const char *text, int wanted) {
  for (; *text != static_cast<char>(wanted); ++text)
    if (*text == 0)
      return nullptr;
  return const_cast<char *>(text);
}

char *strrchr(const char *text, int wanted) {
  for (Size end = strlen(text) + 1; end > 0; --end)
    if (text[end - 1] == static_cast<char>(wanted))
      return const_cast<char *>(text + end - 1);
  return nullptr;
}

Size strspn(const char *text, const char *allowed) {
  Size length = 0;
  while (text[length] != 0 && strchr(allowed, text[length]))
    ++length;
  return length;
}

Size strcspn(const char *text, const char *stops) {
  Size length = 0;
  while (!strchr(stops, text[length]))
    ++length;
  return length;
}

char *strpbrk(const char *text, const char *stops) {
  text += strcspn(text, stops);
  return *text != 0 ? const_cast<char *>(text) : nullptr;
}

char *strstr(const char *text, const char *wanted) {
  for (const Size length = strlen(wanted); strncmp(text, wanted, length) != 0; ++text)
    if (*text == 0)
      return nullptr;
  return const_cast<char *>(text);
}

// What _FORTIFY_SOURCE calls instead. Every access in a kernel is checked anyway.
void *__memcpy_chk(void *to, const void *from, Size size, Size) { return memcpy(to, from, size); }
void *__memmove_chk(void *to, const void *from, Size size, Size) { return memmove(to, from, size); }
void *__memset_chk(void *to, int byte, Size size, Size) { return memset(to, byte, size); }
char *__strcpy_chk(char *to, const char *from, Size) { return strcpy(to, from); }
char *__strncpy_chk(char *to, const char *from, Size size, Size) { return strncpy(to, from, size); }
char *__strcat_chk(char *to, const char *from, Size) { return strcat(to, from); }
char *__strncat_chk(char *to, const char *from, Size most, Size) { return strncat(to, from, most); }

int isdigit(int c) { return c >= '0' && c <= '9'; }
int islower(int c) { return c >= 'a' && c <= 'z'; }
int isupper(int c) { return c >= 'A' && c <= 'Z'; }
int isalpha(int c) { return islower(c) || isupper(c); }
int isalnum(int c) { return isalpha(c) || isdigit(c); }
int isblank(int c) { return c == ' ' || c == '\t'; }
int isspace(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
int iscntrl(int c) { return (c >= 0 && c < ' ') || c == 127; }
int isprint(int c) { return c >= ' ' && c <= '~'; }
int isgraph(int c) { return c > ' ' && c <= '~'; }
int ispunct(int c) { return isgraph(c) && !isalnum(c); }
int tolower(int c) { return isupper(c) ? c - 'A' + 'a' : c; }
int toupper(int c) { return islower(c) ? c - 'a' + 'A' : c; }
int isxdigit(int c) { return isdigit(c) || (isalpha(c) && tolower(c) <= 'f'); }
}

namespace std {

/// MurmurHash64A, so that std::hash gives what it gives on the host.
Size _Hash_bytes(const void *bytes, Size size, Size seed) {
  constexpr Size multiplier = 0xc6a4a7935bd1e995;
  auto fold = [](Size word) { return word ^ word >> 47; };
  Size hash = seed ^ size * multiplier;
  for (Size start = 0; start < size; start += 8) {
    Size word = 0;
    for (Size i = 0; i < 8 && start + i < size; ++i)
      word |= Size{static_cast<const Byte *>(bytes)[start + i]} << 8 * i;
    hash = (hash ^ (start + 8 <= size ? fold(word * multiplier) * multiplier : word)) * multiplier;
  }
  return fold(fold(hash) * multiplier);
}

} // namespace std
// NOLINTEND(readability-identifier-naming, misc-definitions-in-headers)
