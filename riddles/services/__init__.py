"""Operations that change riddles, their flags and the tables derived from them."""
