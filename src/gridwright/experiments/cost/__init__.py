"""What each kernel costs the whole program, found by launching it twice."""
