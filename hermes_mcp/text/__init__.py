"""Operations on plain text, which know nothing of formats or sessions."""
