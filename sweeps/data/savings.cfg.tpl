deposit = 1000
rate = {{rate}}
years = {{years}}
