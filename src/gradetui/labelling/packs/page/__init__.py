"""A pack as one HTML file that grades in any browser, and the answers file that it sends back."""
